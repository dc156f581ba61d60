// Transcribes 16 kHz float32 samples from standard input as they come.
#include <ingot/ingot.h>
#include <stdio.h>

static int print_segment(const ingot_segment* segment, void* file) {
  fprintf(file, "%.2f\t%s\n", segment->start, segment->text.data);
  return fflush(file);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("Usage: listen MODEL <SAMPLES\n", stderr);
    return 2;
  }
  ingot_transcribe_options options;
  ingot_transcribe_options_init(&options, sizeof options);
  options.on_segment = print_segment;
  options.user_data = stdout;

  ingot_model* model;
  ingot_listener* listener = NULL;
  ingot_status status = ingot_load(argv[1], NULL, &model);
  if (status == INGOT_OK) status = ingot_listen(model, 16000, &options, &listener);
  float samples[1280];
  size_t count;
  while (status == INGOT_OK && (count = fread(samples, sizeof(float), 1280, stdin)) > 0)
    status = ingot_listener_feed(listener, samples, count);
  if (status == INGOT_OK) status = ingot_listener_finish(listener, NULL);
  if (status != INGOT_OK) fprintf(stderr, "%s\n", ingot_last_error());
  ingot_listener_free(listener);
  ingot_model_free(model);
  return status != INGOT_OK;
}
