// Prints the answer to a prompt as it is written.
#include <ingot/ingot.h>
#include <stdio.h>

static int print_piece(const ingot_piece* piece, void* file) {
  fwrite(piece->text.data, 1, piece->text.length, file);
  return fflush(file);  // anything but 0 cancels
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("Usage: generate MODEL PROMPT\n", stderr);
    return 2;
  }
  ingot_generate_options options;
  ingot_generate_options_init(&options, sizeof options);
  options.max_new_tokens = 32;
  options.on_piece = print_piece;
  options.user_data = stdout;

  ingot_model* model;
  ingot_status status = ingot_load(argv[1], NULL, &model);
  if (status == INGOT_OK) status = ingot_generate(model, argv[2], &options, NULL);
  if (status != INGOT_OK) fprintf(stderr, "%s\n", ingot_last_error());
  putchar('\n');
  ingot_model_free(model);
  return status != INGOT_OK;
}
