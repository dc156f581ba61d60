#pragma once

#include "model/model.h"

namespace ingot {

struct BenchmarkSizes {
  int prefill = 512;
  int decode = 128;
  int depth = 0;  // tokens that each sequence holds before
  int batch = 1;
  int repeat = 3;
};

// Times the engine on arbitrary tokens.
class Benchmark {
 public:
  // Draws are greedy unless `sampling` says otherwise.
  Benchmark(const std::string& name, OpenOptions options, const BenchmarkSizes& sizes,
            const SamplingOverrides& sampling);

  const std::string& device() const { return model_->device(); }
  int64_t prefill_chunk() const { return model_->engine().options().prefill_chunk; }

  // Tokens a second, one for each repeat.
  std::vector<double> prefill_rates();
  std::vector<double> decode_rates();
  // The kernels of one step.
  std::vector<StepProfile> profile(int64_t sequences, int64_t rows);
  // The least that must be read for a token: its share of the matrices, and the keys and values that it sees.
  int64_t decode_bytes_per_token() const;

 private:
  std::vector<double> repeated(const std::function<double()>& measure) const;
  void rewind(int64_t sequences);
  std::vector<Generation> answer(int64_t sequences, int64_t prompt_tokens, int64_t new_tokens);

  BenchmarkSizes sizes_;
  SamplingOptions sampling_;
  std::vector<Token> tokens_;
  std::vector<Sequence> sequences_;
  std::unique_ptr<Model> model_;  // last, so that its engine stops first
};

struct Bandwidth {
  std::string device;
  double bytes_per_second = 0;
};

// Of the device that the options lead to.
Bandwidth measure_bandwidth(const OpenOptions& options);

}  // namespace ingot
