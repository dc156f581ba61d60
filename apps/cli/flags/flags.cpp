#include "cli/flags/flags.h"

#include "base/error.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/flags/completion.h"
#include "cli/foreign/executorch/aliases.h"
#include "cli/foreign/executorch/conventions.h"
#include "cli/render/output.h"

namespace ingot::cli {
namespace {

constexpr const char* kModelHelp = "An .ingot file, a checkpoint (folder or file) or a hub name (owner/name)";

// Unlike CLI11's own binding, this tells an empty value from an absent flag.
template <typename T>
CLI::Option* add_optional(CLI::App& app, const std::string& name, std::optional<T>& value,
                          const std::string& help) {
  return app.add_option_function<T>(name, [&value](const T& given) { value = given; }, help);
}

// Takes one value each time, so that it cannot swallow a MODEL.
CLI::Option* add_repeatable(CLI::App& app, const std::string& name, std::vector<std::string>& values,
                            const std::string& help) {
  return app
      .add_option_function<std::string>(
          name, [&values](const std::string& value) { values.push_back(value); }, help)
      ->trigger_on_parse();
}

CLI::Validator at_least(int64_t least) {
  const auto check = [least](const std::string& text) {
    const std::optional<int64_t> value = parse_integer(text);
    return value >= least ? "" : str("expected a whole number from {} up, found '{}'", least, text);
  };
  return {check, ""};
}

void add_export_flags(CLI::App& app, ModelFlags& flags) {
  const std::string group = "Exporting";
  const auto add_format = [&](const std::string& prefix, std::string& quant, std::optional<int>& group_size,
                              const std::string& help) {
    app.add_option(prefix + "quant", quant, help)
        ->check(CLI::IsMember({"f32", "f16", "bf16", "fp8", "int8", "int6", "int5", "int4", "int3"}))
        ->group(group);
    add_optional(app, prefix + "group-size", group_size, "Weights that share a scale there (default: 32)")
        ->check(CLI::IsMember({32, 64, 128, 256}))
        ->group(group);
  };
  add_format("--", flags.quant, flags.group_size,
             "The format of the weights (default: the checkpoint's own)");
  app.add_flag("--offsets", flags.offsets, "Give each int4 or int3 group an offset beside its scale")
      ->group(group);
  app.add_flag("--uniform", flags.uniform, "Give sensitive layers no more bits than the rest")->group(group);
  add_format("--embedding-", flags.embedding_quant, flags.embedding_group_size,
             "Another format for the embeddings");
  add_format("--encoder-", flags.encoder_quant, flags.encoder_group_size,
             "Another format for a speech encoder or a vision tower");
  app.add_option("--params", flags.params, "The params.json of a checkpoint in Meta's layout")
      ->type_name("FILE")
      ->group(group);
  add_repeatable(app, "--lora", flags.lora,
                 "A LoRA adapter to merge: its folder or hub name; may be repeated")
      ->type_name("DIR")
      ->group(group);
  app.add_option("--tokenizer", flags.tokenizer, "A tokenizer.json or tekken.json to use instead")
      ->type_name("FILE")
      ->group(group);
  app.add_option("--chat-template", flags.chat_template, "A Jinja chat template to use instead")
      ->type_name("FILE")
      ->group(group);
  app.add_option("--target", flags.target, "The device that loads it fastest; it runs on all (default: cpu)")
      ->check(CLI::IsMember({"cpu", "gpu", "vulkan", "metal"}))
      ->group(group);
}

void add_device_flags(CLI::App& app, DeviceFlags& flags) {
  app.add_option("--device", flags.device, device_help())->capture_default_str();
  app.add_option("--split", flags.split,
                 "What each device of a list takes: some layers, or a share of every one")
      ->check(CLI::IsMember({"layers", "tensor"}))
      ->capture_default_str();
  app.add_option("--threads", flags.threads, "Threads on the CPU (default: one for each core)")
      ->check(at_least(0));
}

CLI::Option* add_cache_flag(CLI::App& app, bool& int8_cache) {
  return app.add_flag("--int8-cache", int8_cache,
                      "Keep keys and values in 8 bits: about half the memory, at a small cost");
}

void add_engine_flags(CLI::App& app, EngineFlags& flags) {
  const auto add_size = [&](const std::string& name, std::optional<int64_t>& size, const std::string& help) {
    return add_optional(app, name, size, help)->check(at_least(1));
  };
  for (CLI::Option* option : {
           add_size("--context", flags.context, "Room for one prompt and its answer"),
           add_size("--batch", flags.batch, "Answers that advance at once"),
           add_size("--total-tokens", flags.total_tokens, "Room that all of them share"),
           add_size("--prefill-chunk", flags.prefill_chunk, "Prompt tokens in one step"),
           app.add_option("--mode", flags.mode, "Size it for one user, for four, or for all that fit")
               ->check(CLI::IsMember({"interactive", "local", "server"})),
           app.add_option("--overrides", flags.overrides, "MLC LLM's settings, as \"key=value;...\""),
           app.add_option("--draft", flags.draft, "A small relative that guesses ahead")->type_name("MODEL"),
           app.add_option("--speculate", flags.speculate, "Guess ahead from the prompt's own text")
               ->check(CLI::IsMember({"lookup"})),
           add_size("--draft-tokens", flags.draft_tokens, "Tokens guessed for each step (default: 4)"),
           add_cache_flag(app, flags.int8_cache),
           app.add_flag("--no-prefix-reuse", flags.no_prefix_reuse, "Compute every prompt from its start"),
       }) {
    option->group("Engine (default: what the device has room for)");
  }
  app.add_option("--model-lib", flags.model_lib)->group(kHidden);
}

void add_text_flags(CLI::App& app, TextFlags& flags) {
  add_optional(app, "-p,--prompt", flags.prompt, "The text");
  add_optional(app, "--prompt-file", flags.prompt_file, "A file that holds the text; - is standard input")
      ->type_name("FILE");
}

void add_sampling_flags(CLI::App& app, SamplingOverrides& flags,
                        const std::string& group = "Sampling (default: the model's own settings)") {
  for (CLI::Option* option : {
           add_optional(app, "--temperature", flags.temperature, "0 takes the likeliest token"),
           add_optional(app, "--top-k", flags.top_k, "Keep this many tokens; 0 keeps all"),
           add_optional(app, "--top-p", flags.top_p, "Keep the likeliest tokens up to this probability"),
           add_optional(app, "--min-p", flags.min_p,
                        "Keep tokens with this share of the best one's probability"),
           add_optional(app, "--repetition-penalty", flags.repetition_penalty,
                        "On tokens seen before; 1 is none"),
           add_optional(app, "--presence-penalty", flags.presence_penalty,
                        "On tokens of the answer; 0 is none"),
           add_optional(app, "--frequency-penalty", flags.frequency_penalty, "The same, for each occurrence"),
           add_optional(app, "--seed", flags.seed, "Makes the draw repeatable (default: random)"),
       }) {
    option->group(group);
  }
}

void add_stop_flag(CLI::App& app, std::vector<std::string>& stops) {
  add_repeatable(app, "--stop", stops, "End the answer before this text; may be repeated");
}

void add_image_flags(CLI::App& app, std::vector<std::string>& images, std::string& detail) {
  add_repeatable(app, "--image", images, "A JPEG, PNG or WebP file to ask about; may be repeated")
      ->type_name("FILE");
  app.add_option("--image-detail", detail,
                 "With low, an image takes few tokens and little time (default: high)")
      ->check(CLI::IsMember({"low", "high"}));
}

void add_runner_flags(CLI::App& app, RunnerFlags& flags) {
  for (CLI::Option* option : {
           app.add_flag("--runner", flags.active),
           app.add_option("--num-bos", flags.num_bos)->check(at_least(0)),
           app.add_option("--num-eos", flags.num_eos)->check(at_least(0)),
           add_optional(app, "--seq-len", flags.seq_len, "")->check(at_least(1)),
           add_optional(app, "--timestamps", flags.timestamps, "")
               ->check(CLI::IsMember({"none", "token", "word", "segment", "all"})),
           app.add_flag("--stream", flags.stream),
           app.add_flag("--has-processor", flags.has_processor),
       }) {
    option->group(kHidden);
  }
}

void define(CLI::App& app, ExportRequest& request) {
  ExportCommand& command = request.command;
  app.add_option("SOURCE", command.source.model,
                 "A checkpoint, a torch.export archive or a hub name (owner/name)")
      ->required();
  app.add_option("-o,--output", command.output, "The file to write")->type_name("FILE");
  app.add_flag("--json", command.json, "Print the file's size and memory needs as JSON");
  app.add_flag("--check", command.check, "Measure how far the file's predictions are from the checkpoint's");
  app.add_option("--check-text", command.check_text, "The same, on this text")->type_name("FILE");
  add_export_flags(app, command.source);
  add_optional(app, "--output-dir", request.folder, "")->group(kHidden);
  add_optional(app, "--output-name", request.name, "")->group(kHidden);
  app.add_option("--gguf-file", request.gguf_file)->group(kHidden);
  app.add_option("--metadata", request.metadata)->group(kHidden);
}

void define(CLI::App& app, RunCommand& command) {
  app.add_option("MODEL", command.model.model, kModelHelp)->required();
  add_text_flags(app, command.text);
  app.get_option("--prompt-file")
      ->description("A file that holds the text, or more of it after --prompt; - is standard input");
  add_optional(app, "--tokens", command.tokens, "The prompt as ids, such as 1,2,3")->type_name("IDS");
  add_optional(app, "--system", command.system, "A system message for the chat template");
  add_optional(app, "--audio", command.audio, "Audio for a model that listens")->type_name("FILE");
  add_image_flags(app, command.images, command.image_detail);
  app.add_flag("--raw", command.raw, "Continue the text, without the chat template");
  add_optional(app, "-n,--max-new-tokens", command.max_new_tokens, "The longest answer (default: 4096)")
      ->check(at_least(0));
  add_cache_flag(app, command.int8_cache);
  add_optional(app, "--context", command.context, "Room for prompt and answer (default: what they need)")
      ->check(at_least(1));
  add_stop_flag(app, command.stops);
  app.add_flag("--ignore-eos", command.ignore_eos, "Go on past the model's stop tokens");
  app.add_option("--logits", command.logits, "Write the prompt's logits as safetensors")->type_name("FILE");
  app.add_flag("--json", command.json, "Print the text, the ids and the speeds as JSON");
  app.add_option("--warmup", command.warmup, "Untimed runs before the answer")->check(at_least(0));
  app.add_option("--repeat", command.repeat, "Timed runs, of which the last is printed")->check(at_least(1));
  add_device_flags(app, command.device);
  add_sampling_flags(app, command.sampling);
  add_export_flags(app, command.model);
  add_runner_flags(app, command.runner);
}

void define(CLI::App& app, ChatCommand& command) {
  app.add_option("MODEL", command.model.model, kModelHelp)->required();
  add_optional(app, "--system", command.system, "A system message, which every turn keeps");
  add_image_flags(app, command.images, command.image_detail);
  add_optional(app, "-n,--max-new-tokens", command.max_new_tokens, "The longest answer (default: what fits)")
      ->check(at_least(1));
  add_stop_flag(app, command.stops);
  add_device_flags(app, command.device);
  add_sampling_flags(app, command.sampling);
  add_engine_flags(app, command.engine);
  add_export_flags(app, command.model);
}

void define(CLI::App& app, TranscribeCommand& command) {
  app.add_option("MODEL", command.model.model, kModelHelp)->required();
  app.add_option("AUDIO", command.audio, "Audio or video files, or folders of them; - is standard input");
  app.add_option("--format", command.formats,
                 "What to write (default: text); with --output-dir, also srt,vtt,json")
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->delimiter(',')
      ->check(CLI::IsMember({"text", "json", "srt", "vtt"}));
  app.add_option("--output-dir", command.output_dir, "Write a file for each recording and format there")
      ->type_name("DIR");
  app.add_flag("--json", command.json, "The same as --format json");
  app.add_option("--language", command.language, "The language spoken, such as de (default: detected)");
  app.add_flag("--translate", command.translate, "Write English, whatever is spoken");
  app.add_flag("--word-timestamps", command.word_timestamps, "Give the times of each word");
  app.add_flag("--no-timestamps", command.no_timestamps, "Let Whisper write text without times");
  app.add_flag("--no-fallback", command.no_fallback, "Never decode a window again at a higher temperature");
  app.add_option("-p,--prompt", command.prompt, "Text taken to precede the audio, for names and style");
  app.add_option("--hotwords", command.hotwords, "Names and terms to favour, between commas");
  app.add_option("--beam-size", command.beam_size,
                 "Let Whisper weigh so many texts (default: the checkpoint's)")
      ->check(at_least(1));
  app.add_flag("--no-vad", command.no_vad, "Give the model all the sound, also where no voice is found");
  app.add_option("--channels", command.channels, "Mix the channels (default), or take each for a speaker")
      ->check(CLI::IsMember({"mix", "separate"}));
  add_optional(app, "--batch", command.batch, "The most windows at once (default: fitted to the device)")
      ->check(at_least(1));
  add_optional(app, "--jobs", command.jobs, "The most files at once (default: the batch)")
      ->check(at_least(1));
  app.add_option("--max-line-width", command.cues.columns, "Characters in a line of subtitles (default: 42)")
      ->check(CLI::Range(8, 1000));
  app.add_option("--max-line-count", command.cues.lines, "Lines in a cue (default: 2)")
      ->check(CLI::Range(1, 10));
  app.add_option("--max-cue-seconds", command.cues.seconds, "How long a cue may last (default: 7)")
      ->check(CLI::Range(0.5, 3600.0));
  add_optional(app, "-n,--max-new-tokens", command.max_new_tokens, "The most tokens for each window")
      ->check(at_least(1));
  app.add_flag("--stream", command.stream, "Print words as soon as they are settled");
  app.add_flag("--mic", command.mic, "Stream from the microphone until Ctrl-C");
  add_optional(app, "--raw-format", command.raw_format,
               "The audio is mono samples without a header (default: f32le)")
      ->check(CLI::IsMember({"s16le", "f32le"}));
  add_optional(app, "--rate", command.rate, "Their number in a second (default: 16000)")
      ->check(CLI::Range(1000, 768000));
  add_optional(app, "--delay", command.delay, "How long a streaming model listens before it writes a word")
      ->type_name("MS")
      ->check(at_least(1));
  app.add_option("--dump", command.dump, "Write features, encoder output and logits as safetensors")
      ->type_name("FILE");
  add_device_flags(app, command.device);
  add_export_flags(app, command.model);
}

void add_pooling_flags(CLI::App& app, EmbedCommand& command, const std::string& text) {
  app.add_option("MODEL", command.model.model, kModelHelp)->required();
  add_repeatable(app, "-p,--prompt", command.texts, str("A {}; may be repeated", text));
  add_optional(app, "--prompt-file", command.file,
               str("A file with a {} on each line; - is standard input", text))
      ->type_name("FILE");
  add_optional(app, "--prompt-name", command.options.prompt_name,
               "One of the model's own prompts, such as query");
  add_optional(app, "--prefix", command.options.prefix, "Text to put first, in place of such a prompt");
  app.add_flag("--truncate", command.options.truncate,
               "Cut what is too long for the model, instead of refusing it");
  app.add_flag("--json", command.json, "Print JSON");
  add_device_flags(app, command.device);
  add_export_flags(app, command.model);
}

void define(CLI::App& app, EmbedCommand& command) {
  add_pooling_flags(app, command, "text");
  add_optional(app, "--dimensions", command.options.dimensions,
               "Keep only the first so many numbers of each vector")
      ->check(at_least(1));
}

void define(CLI::App& app, RerankCommand& command) {
  app.add_option("--query", command.query, "What the documents should answer")->required();
  add_pooling_flags(app, command, "document");
}

void add_mlc_flags(CLI::App& app, MlcServeFlags& flags) {
  for (CLI::Option* option : {
           app.add_option("--additional-models", flags.additional_models),
           app.add_option("--speculative-mode", flags.speculative_mode)
               ->check(CLI::IsMember({"disable", "small_draft", "eagle", "medusa"})),
           app.add_option("--prefix-cache-mode", flags.prefix_cache_mode)
               ->check(CLI::IsMember({"radix", "disable"})),
           app.add_option("--prefill-mode", flags.prefill_mode)->check(CLI::IsMember({"hybrid", "chunked"})),
           app.add_option("--embedding-model", flags.embedding_model),
           app.add_option("--embedding-model-lib"),
           app.add_flag("--enable-debug,--enable-tracing", flags.debug),
       }) {
    option->group(kHidden);
  }
}

void define(CLI::App& app, ServeCommand& command) {
  app.add_option("MODEL", command.models, str("{}. With none, the cached ones load on demand", kModelHelp));
  add_repeatable(app, "--name", command.names, "What clients call the model; once for each, in order");
  app.add_option("--host", command.host, "The address to listen on")->capture_default_str();
  app.add_option("--port", command.port, "0 takes a free one")
      ->check(CLI::Range(0, 65535).description(""))
      ->capture_default_str();
  app.add_option("--log", command.log, "How each request is logged on standard error")
      ->check(CLI::IsMember({"text", "json", "off"}))
      ->capture_default_str();
  add_device_flags(app, command.device);
  const auto add_limit = [&](const std::string& name, int& value, int least, const std::string& help) {
    return app.add_option(name, value, help)->check(at_least(least))->capture_default_str();
  };
  for (CLI::Option* option : {
           add_repeatable(app, "--api-key", command.api_keys,
                          "What a client must send; once for each (default: INGOT_API_KEY, or none)"),
           add_repeatable(app, "--allow-hosts", command.allowed_hosts,
                          "Names under which this server is reached"),
           add_repeatable(app, "--allow-origins", command.allowed_origins,
                          "Other sites whose pages may call it, or *"),
           add_repeatable(app, "--allow-methods", command.allowed_methods,
                          "That those may use (default: all)"),
           add_repeatable(app, "--allow-headers", command.allowed_headers,
                          "That those may send (default: all)"),
           app.add_flag("--allow-credentials", command.allow_credentials, "Let those send cookies"),
           add_limit("--max-body", command.max_body_megabytes, 1, "The largest request, in MB"),
           add_limit("--max-queue", command.max_queue, 0, "Requests that may wait for each model"),
           add_optional(app, "--max-memory", command.max_memory_megabytes,
                        "MB for all models that are loaded on demand (default: what is free)")
               ->check(at_least(1)),
           add_limit("--timeout", command.timeout_seconds, 1, "Seconds that a client may lag"),
           add_limit("--drain", command.drain_seconds, 0, "Seconds for requests to finish after SIGTERM"),
       }) {
    option->group("Access and limits");
  }
  add_engine_flags(app, command.engine);
  add_export_flags(app, command.exporting);
  add_mlc_flags(app, command.mlc);
}

void define(CLI::App& app, CallCommand& command) {
  app.add_option("MODEL", command.model.model, "A torch.export archive (.pt2), or its .ingot file")
      ->required();
  add_repeatable(app, "--input", command.inputs,
                 "Safetensors or .npz for each call, or .npy for each input; default: the example")
      ->type_name("FILE");
  add_repeatable(app, "--output", command.outputs, "Where each call writes output_0, output_1, ...")
      ->type_name("FILE");
  app.add_option("--repeat", command.repeat, "Then time so many more calls on the last input")
      ->check(at_least(0));
  app.add_flag("--profile", command.profile, "Also time each kernel");
  app.add_flag("--json", command.json, "Print the outputs' shapes and the times as JSON");
  add_device_flags(app, command.device);
  add_export_flags(app, command.model);
}

void define(CLI::App& app, PerplexityCommand& command) {
  app.add_option("MODEL", command.model.model, kModelHelp)->required();
  add_text_flags(app, command.text);
  add_optional(app, "--context", command.context,
               "Tokens in each passage, which starts afresh (default: up to 8192)")
      ->check(at_least(2));
  add_cache_flag(app, command.int8_cache);
  app.add_flag("--json", command.json, "Print the perplexity and the counts as JSON");
  add_device_flags(app, command.device);
  add_export_flags(app, command.model);
}

void define(CLI::App& app, TokenizeCommand& command) {
  app.add_option("MODEL", command.model, "A model, as for `ingot run`, or a tokenizer file")->required();
  add_text_flags(app, command.text);
  app.add_flag("--json", "Changes nothing: the ids are always a JSON list");
}

void define(CLI::App& app, InspectCommand& command) {
  app.add_option("MODEL", command.model.model, kModelHelp)->required();
  app.add_option("--device", command.device, "Show what would run where on this device");
  app.add_flag("--graph", command.graph, "List every weight and every node");
  app.add_flag("--verify", command.verify, "Check every section against its hash");
  CLI::Option* json = app.add_flag("--json", command.json, "Print JSON");
  app.add_flag("--dot", command.dot, "Print only the graph, for Graphviz")->excludes(json);
  add_export_flags(app, command.model);
}

void define(CLI::App& app, BenchCommand& command) {
  const auto add_count = [&](const char* name, int& value, int least, const char* help) {
    app.add_option(name, value, help)->check(at_least(least))->capture_default_str();
  };
  app.add_option("MODEL", command.model.model, kModelHelp);
  add_count("--prefill", command.sizes.prefill, 0, "Prompt tokens to time; 0 skips them");
  add_count("--decode", command.sizes.decode, 0, "Generated tokens to time; 0 skips them");
  add_count("--depth", command.sizes.depth, 0, "Tokens already in the context");
  add_cache_flag(app, command.int8_cache);
  add_count("--batch", command.sizes.batch, 1, "Sequences that decode together");
  add_count("--repeat", command.sizes.repeat, 1, "Timed runs, of which the median counts");
  app.add_flag("--profile", command.profile, "Also time each kernel");
  add_sampling_flags(app, command.sampling, "Sampling (default: greedy)");
  app.add_flag("--limits", command.limits, "Measure the device's memory bandwidth instead of a model");
  app.add_flag("--json", command.json, "Print JSON");
  add_device_flags(app, command.device);
  add_export_flags(app, command.model);
}

void define(CLI::App& app, DoctorCommand& command) {
  CLI::Option* full =
      app.add_flag("--full", command.full, "Also run the whole table of op cases on --device");
  app.add_option("--filter", command.filter, "Only the cases whose names contain this")->needs(full);
  app.add_flag("--tune", command.tune,
               "Time the kernels' shapes on the GPU in --device, and keep the fastest");
  app.add_flag("--json", command.json, "Print JSON, which suits a bug report");
  add_device_flags(app, command.device);
}

void define(CLI::App& app, PullCommand& command) {
  app.add_option("NAME", command.models, "Hub names (owner/name)")->required();
  app.add_flag("--json", command.json, "Print a line of JSON for each");
  add_export_flags(app, command.exporting);
}

void define(CLI::App& app, CacheListCommand& command) { app.add_flag("--json", command.json, "Print JSON"); }

void define(CLI::App& app, CacheClearCommand& command) {
  app.add_option("NAME", command.names,
                 "Only these, as `ingot cache list` names them; owner/name is a download");
  app.add_flag("--json", command.json, "Print what was removed as JSON");
}

struct Choice {
  std::span<const std::string> arguments;
  Action& action;  // becomes that of the command which they name
};

template <typename Command>
void add_command(CLI::App& app, const Choice& chosen, const char* name, const char* purpose,
                 const char* example) {
  const auto command = std::make_shared<Command>();
  CLI::App& parser = *app.add_subcommand(name, purpose);
  const char* also =
      aliases_of(name).empty() ? "" : "ExecuTorch's flags work too: see docs/from/executorch.md\n\n";
  parser.footer(str("{}Example:\n  {} {}", also, full_name(parser), example));
  // Defining every command's flags would take a tenth of the time to a small model's first token.
  if (std::ranges::count(chosen.arguments, name) == 0) return;
  parser.callback([command, &action = chosen.action] { action = [command] { execute(*command); }; });
  define(parser, *command);
  for (const char* positional : {"MODEL", "SOURCE"}) {
    if (CLI::Option* model = parser.get_option_no_throw(positional))
      model->transform([](const std::string& given) { return in_place_of_program(given).string(); });
  }
}

void add_cache_commands(CLI::App& app, const Choice& chosen) {
  CLI::App& cache =
      *app.add_subcommand("cache", "List or clear downloads, and the exports made on first use");
  cache.require_subcommand(1);
  cache.footer("Example:\n  ingot cache list");
  add_command<CacheListCommand>(cache, chosen, "list", "Show what the cache holds", "--json");
  add_command<CacheClearCommand>(cache, chosen, "clear",
                                 "Remove what Ingot has cached; downloads only by name",
                                 "SmolLM2-135M-Instruct");
}

void add_completions_command(CLI::App& app, const Choice& chosen) {
  const auto shell = std::make_shared<std::string>();
  CLI::App& parser =
      *app.add_subcommand("completions", "Print a script that completes commands, flags and models");
  parser.footer("Example:\n  ingot completions bash > ~/.local/share/bash-completion/completions/ingot");
  parser.add_option("SHELL", *shell, "The shell that is to load it")
      ->required()
      ->check(CLI::IsMember({"bash", "zsh", "fish", "powershell"}));
  parser.callback(
      [shell, &action = chosen.action] { action = [shell] { print(completion_script(*shell)); }; });
}

}  // namespace

std::string full_name(const CLI::App& command) {
  const CLI::App* parent = command.get_parent();
  return (parent == nullptr ? "" : full_name(*parent) + " ") + command.get_name();
}

void define_commands(CLI::App& app, std::span<const std::string> arguments, Action& action) {
  const Choice chosen{arguments, action};
  app.name("ingot");
  app.description("Ingot casts a model into one file, and runs that file on whatever this machine has.");
  app.set_version_flag("--version", "ingot " INGOT_VERSION);
  app.footer("Example:\n  ingot run HuggingFaceTB/SmolLM2-135M-Instruct --prompt \"Why is the sky blue?\"");
  app.require_subcommand(0, 1);
  app.get_formatter()->enable_footer_formatting(false);

  add_command<RunCommand>(app, chosen, "run", "Answer a prompt",
                          "HuggingFaceTB/SmolLM2-135M-Instruct --prompt \"Why is the sky blue?\"");
  add_command<ChatCommand>(app, chosen, "chat", "Talk with a model",
                           "HuggingFaceTB/SmolLM2-135M-Instruct --system \"Be brief.\"");
  add_command<TranscribeCommand>(app, chosen, "transcribe", "Turn speech into text",
                                 "openai/whisper-small talk.mp3 --format srt");
  add_command<EmbedCommand>(app, chosen, "embed", "Turn texts into vectors",
                            "sentence-transformers/all-MiniLM-L6-v2 --prompt-file lines.txt --json");
  add_command<RerankCommand>(
      app, chosen, "rerank", "Order documents by how well they answer a query",
      "cross-encoder/ms-marco-MiniLM-L6-v2 --query \"Why is the sky blue?\" --prompt-file lines.txt");
  add_command<ServeCommand>(app, chosen, "serve",
                            "Serve models through OpenAI's and Anthropic's APIs, and a web page",
                            "HuggingFaceTB/SmolLM2-135M-Instruct openai/whisper-small --port 8000");
  add_command<PullCommand>(app, chosen, "pull", "Download and export a model for later",
                           "HuggingFaceTB/SmolLM2-135M-Instruct");
  add_command<ExportRequest>(app, chosen, "export", "Cast a checkpoint into an .ingot file",
                             "HuggingFaceTB/SmolLM2-135M-Instruct --quant int4 -o smol.ingot");
  add_command<CallCommand>(app, chosen, "call", "Run a model from torch.export on tensors",
                           "model.pt2 --input images.safetensors --output logits.safetensors");
  add_command<PerplexityCommand>(app, chosen, "perplexity", "Measure how well a model predicts a text",
                                 "smol.ingot --prompt-file article.txt");
  add_command<TokenizeCommand>(app, chosen, "tokenize", "Print the ids of a text, without BOS or template",
                               "smol.ingot --prompt \"Hello world\"");
  add_command<InspectCommand>(app, chosen, "inspect", "Show what an .ingot file holds",
                              "smol.ingot --verify");
  add_command<BenchCommand>(app, chosen, "bench", "Time prefill and decode",
                            "smol.ingot --depth 1024 --profile");
  add_command<DoctorCommand>(app, chosen, "doctor", "Show this machine's devices, and check their kernels",
                             "--full --device vulkan");
  add_cache_commands(app, chosen);
  add_completions_command(app, chosen);
}

}  // namespace ingot::cli
