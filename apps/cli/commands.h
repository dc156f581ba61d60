// Each command is a struct of its flags, which flags.cpp defines, and a function in a file of its own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/benchmark.h"
#include "model/inspection.h"

namespace ingot::cli {

// A model, and how to export it if it is a checkpoint.
struct ModelFlags : ExportFlags {
  std::string model;
};

struct DeviceFlags {
  std::string device = "auto";
  std::string split = "layers";
  int threads = 0;
};

// Sizes that are not given are fitted to the device.
struct EngineFlags {
  std::optional<int64_t> context;
  std::optional<int64_t> batch;
  std::optional<int64_t> total_tokens;
  std::optional<int64_t> prefill_chunk;
  std::string draft;
  std::string speculate;
  std::optional<int64_t> draft_tokens;
  bool no_prefix_reuse = false;
  bool int8_cache = false;
  std::string mode;
  // These are MLC LLM's.
  std::string overrides;
  std::string model_lib;
  std::optional<double> memory_fraction;  // only from `overrides`
  std::optional<int64_t> tensor_ways;     // likewise
};

struct TextFlags {
  std::optional<std::string> prompt;
  std::optional<std::string> prompt_file;
};

struct ExportCommand {
  ModelFlags source;
  std::string output;
  bool check = false;
  std::string check_text;
  bool json = false;
};

// An export whose files may be named in ExecuTorch's ways.
struct ExportRequest {
  ExportCommand command;
  std::optional<std::string> folder;
  std::optional<std::string> name;
  std::string gguf_file;
  std::string metadata;
};

// What only the command lines of ExecuTorch's runners can say.
struct RunnerFlags {
  bool active = false;
  int num_bos = 0;
  int num_eos = 0;
  std::optional<int64_t> seq_len;
  std::optional<std::string> timestamps;
  bool stream = false;
  bool has_processor = false;
};

struct RunCommand {
  ModelFlags model;
  DeviceFlags device;
  TextFlags text;
  SamplingOverrides sampling;
  std::optional<std::string> tokens;
  std::optional<std::string> system;
  std::optional<std::string> audio;
  std::vector<std::string> images;
  std::string image_detail;
  bool raw = false;
  std::optional<int64_t> max_new_tokens;
  std::optional<int64_t> context;
  bool int8_cache = false;
  std::vector<std::string> stops;
  bool ignore_eos = false;
  std::string logits;
  bool json = false;
  int warmup = 0;
  int repeat = 1;
  RunnerFlags runner;
};

struct ChatCommand {
  ModelFlags model;
  DeviceFlags device;
  EngineFlags engine;
  SamplingOverrides sampling;
  std::optional<std::string> system;
  std::vector<std::string> images;
  std::string image_detail;
  std::optional<int64_t> max_new_tokens;
  std::vector<std::string> stops;
};

struct TranscribeCommand {
  ModelFlags model;
  DeviceFlags device;
  std::vector<std::string> audio;
  std::vector<std::string> formats;
  std::string output_dir;
  std::string language;
  bool translate = false;
  bool word_timestamps = false;
  bool no_timestamps = false;
  bool no_fallback = false;
  bool no_vad = false;
  std::string prompt;
  std::string hotwords;
  int beam_size = 0;
  std::optional<int64_t> batch;
  std::optional<int64_t> jobs;
  std::string channels = "mix";
  CueLimits cues;
  std::optional<int64_t> max_new_tokens;
  bool stream = false;
  bool mic = false;
  std::optional<std::string> raw_format;
  std::optional<int64_t> rate;
  std::optional<int> delay;
  std::string dump;
  bool json = false;
  bool raw_audio = false;   // a .bin file may hold bare samples
  std::string timed_lists;  // to print after the text: segment, word, token or all
};

struct EmbedCommand {
  ModelFlags model;
  DeviceFlags device;
  std::vector<std::string> texts;
  std::optional<std::string> file;
  EmbedOptions options;
  bool json = false;
};

struct RerankCommand : EmbedCommand {
  std::string query;
};

// The flags of `mlc_llm serve` that Ingot spells otherwise, or has no use for.
struct MlcServeFlags {
  std::vector<std::string> additional_models;
  std::string speculative_mode = "disable";
  std::string prefix_cache_mode = "radix";
  std::string prefill_mode;
  std::string embedding_model;
  bool debug = false;
};

struct ServeCommand {
  std::vector<std::string> models;
  ModelFlags exporting;  // for each of them
  DeviceFlags device;
  EngineFlags engine;
  std::vector<std::string> names;
  std::string host = "127.0.0.1";
  int port = 8000;
  std::vector<std::string> api_keys;
  std::vector<std::string> allowed_hosts;
  std::vector<std::string> allowed_origins;
  std::vector<std::string> allowed_methods;
  std::vector<std::string> allowed_headers;
  bool allow_credentials = false;
  int max_body_megabytes = 64;
  int max_queue = 128;
  int timeout_seconds = 30;
  int drain_seconds = 30;
  std::optional<int64_t> max_memory_megabytes;
  std::string log = "text";
  MlcServeFlags mlc;
};

struct CallCommand {
  ModelFlags model;
  DeviceFlags device;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  int repeat = 0;
  bool profile = false;
  bool json = false;
};

struct PerplexityCommand {
  ModelFlags model;
  DeviceFlags device;
  TextFlags text;
  std::optional<int64_t> context;
  bool int8_cache = false;
  bool json = false;
};

struct TokenizeCommand {
  std::string model;
  TextFlags text;
};

struct InspectCommand : InspectOptions {
  ModelFlags model;
};

struct BenchCommand {
  ModelFlags model;
  DeviceFlags device;
  BenchmarkSizes sizes;
  SamplingOverrides sampling;
  bool int8_cache = false;
  bool profile = false;
  bool limits = false;
  bool json = false;
};

struct DoctorCommand {
  DeviceFlags device;
  bool full = false;
  bool tune = false;
  std::string filter;
  bool json = false;
};

struct PullCommand {
  std::vector<std::string> models;
  ModelFlags exporting;  // for each of them
  bool json = false;
};

struct CacheListCommand {
  bool json = false;
};

struct CacheClearCommand {
  std::vector<std::string> names;  // none stands for all but the downloads
  bool json = false;
};

void execute(const ExportCommand& command);
void execute(const ExportRequest& request);
void execute(const RunCommand& given);
void execute(const ChatCommand& command);
void execute(const TranscribeCommand& command);
void execute(const EmbedCommand& command);
void execute(const RerankCommand& command);
void execute(const ServeCommand& given);
void execute(const CallCommand& command);
void execute(const PerplexityCommand& command);
void execute(const TokenizeCommand& command);
void execute(const InspectCommand& command);
void execute(const BenchCommand& command);
void execute(const DoctorCommand& command);
void execute(const PullCommand& command);
void execute(const CacheListCommand& command);
void execute(const CacheClearCommand& command);

}  // namespace ingot::cli
