// Runs the model that export_module.py writes on two rows of four numbers.
#include <ingot/ingot.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("Usage: call MODEL\n", stderr);
    return 2;
  }
  const int64_t shape[] = {2, 4};
  const float rows[] = {0, 1, 2, 3, 4, 5, 6, 7};
  const ingot_tensor input = {INGOT_F32, 2, shape, rows, sizeof rows};

  ingot_model* model;
  ingot_outputs* outputs = NULL;
  ingot_status status = ingot_load(argv[1], NULL, &model);
  if (status == INGOT_OK) status = ingot_call(model, &input, 1, &outputs);
  if (status == INGOT_OK) {
    const float* values = outputs->tensors[0].data;
    for (size_t i = 0; i < outputs->tensors[0].bytes / sizeof(float); ++i) printf("%f\n", values[i]);
  } else {
    fprintf(stderr, "%s\n", ingot_last_error());
  }
  ingot_outputs_free(outputs);
  ingot_model_free(model);
  return status != INGOT_OK;
}
