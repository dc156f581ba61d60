#include "cli/foreign/executorch/aliases.h"

#include <array>

namespace ingot::cli {
namespace {

using Text = std::string_view;
using enum Alias::Verdict;

constexpr Text kSwitch;
constexpr Text kAny = "*";

constexpr Alias becomes(Text names, Text values, Text ours, Text remark = "") {
  return {names, values, kHonoured, ours, remark};
}
constexpr Alias needless(Text names, Text values, Text reason) {
  return {names, values, kNeedless, "", reason};
}
constexpr Alias impossible(Text names, Text values, Text remedy) {
  return {names, values, kImpossible, "", remedy};
}

constexpr Text kLinear = "--qlinear -qmode --quantization_mode";
constexpr Text kGroupSize = "--qlinear_group_size -G --group_size";
constexpr Text kEmbedding = "-E --embedding-quantize";
constexpr Text kDtype = "--dtype -d --dtype-override";
constexpr Text kWideGroups = "0 512 1024 2048 4096";

constexpr Text kWidestGroup = "Ingot's widest group has 256 weights, so that is used";
constexpr Text kQuantizeHere =
    "Ingot quantizes a float checkpoint by itself, without calibration. Use --quant int4";
constexpr Text kNoSuchDevice = "Ingot runs on CPUs and GPUs only. Drop it";
constexpr Text kProfile = "`ingot bench --profile` times each kernel";

// export_llama, and optimum-cli export executorch.
constexpr auto kExport = std::to_array<Alias>({
    // Files. export_llama's --model names only a family, and its -m is --metadata.
    becomes("executorch", kSwitch, "?=executorch"),
    becomes("-m --metadata", "{*", "--metadata={{}"),
    impossible("--metadata", kAny, "it is no JSON object. Write it as '{\"get_eos_ids\": [1, 2]}'"),
    becomes("-m --model", kAny, "?={} ?--output-dir=."),
    becomes("-c --checkpoint", kAny, "={} ?--output-dir=."),
    becomes("--gguf_file", kAny, "--gguf-file={}"),
    becomes("-p", kAny, "--params={}"),
    becomes("-t --tokenizer_path", kAny, "--tokenizer={}"),
    becomes("--output_dir", kAny, "--output-dir={}"),
    becomes("-n --output_name", kAny, "--output-name={}"),
    needless("--task", "text-generation automatic-speech-recognition multimodal-text-to-text",
             "the checkpoint decides the task"),
    impossible("--task --image_size", kAny, "Ingot's models take text or speech, and write text"),
    needless("-s --so_library", kAny, "every kernel is built in"),
    impossible("--adapter_checkpoint --adapter_config -lora --use_lora", kAny,
               "Ingot reads no adapters. Merge the adapter into the checkpoint"),
    impossible("--input_prune_map --output_prune_map", kAny, "Ingot keeps the whole vocabulary. Drop it"),

    // Shape
    needless("--max_seq_len --max_seq_length --max_context_length", kAny,
             "the context is chosen at each run, up to the model's limit"),
    needless("-kv --use_kv_cache --use_custom_kv_cache", kSwitch, "keys and values are always cached"),
    needless("--use_sdpa_with_kv_cache --use_custom_sdpa --use_moe_quantized_op", kSwitch,
             "Ingot always uses its own fused kernels"),
    needless("--disable_dynamic_shape --disable_dynamic_shapes", kSwitch,
             "one file takes prompts of any length"),
    needless("--expand_rope_table", kSwitch, "the angles are computed as they are needed"),
    needless("--generate_full_logits", kSwitch, "`ingot run --logits` writes them for any model"),
    needless("--use_shared_embedding", kSwitch, "a tied embedding is always stored once"),
    needless("--num_sharding", kAny, "a model of any size is one file"),
    impossible("--local_global_attention", kAny, "windows come from config.json. Set layer_types there"),
    impossible("--use_attention_sink", kAny, "Ingot evicts nothing from a context. Drop it"),

    // Formats. A dtype is that of the weights only if nothing quantizes them.
    becomes(kDtype, "fp32 float32", "?--quant=f32"),
    becomes(kDtype, "fp16 float16", "?--quant=f16"),
    becomes(kDtype, "bf16 bfloat16", "?--quant=bf16"),
    becomes(kLinear, "4w 8da4w torchao:8da4w", "--quant=int4 --uniform"),
    becomes(kLinear, "fpa4w torchao:fpa4w", "--quant=int4 --offsets --uniform"),
    becomes(kLinear, "torchao:8da6w torchao:fpa6w", "--quant=int6 --uniform"),
    becomes(kLinear, "8w 8da8w int8 torchao:8da8w", "--quant=int8"),
    becomes(kGroupSize, kWideGroups, "--group-size=256", kWidestGroup),
    becomes(kGroupSize, kAny, "--group-size={}"),
    becomes("--qlinear_encoder", "4w 8da4w", "--encoder-quant=int4"),
    becomes("--qlinear_encoder", "fpa4w", "--encoder-quant=int4 --offsets"),
    becomes("--qlinear_encoder", "8w 8da8w", "--encoder-quant=int8"),
    becomes("--qlinear_encoder_group_size", kWideGroups, "--encoder-group-size=256", kWidestGroup),
    becomes("--qlinear_encoder_group_size", kAny, "--encoder-group-size={}"),
    becomes("--qembedding", "4w", "--embedding-quant=int4"),
    becomes("--qembedding", "8w", "--embedding-quant=int8"),
    becomes("--qembedding_group_size", kWideGroups, "--embedding-group-size=256", kWidestGroup),
    becomes("--qembedding_group_size", kAny, "--embedding-group-size={}"),
    becomes(kEmbedding, "4,0 4,none 4,None 4,512 4,1024 torchao:4,0",
            "--embedding-quant=int4 --embedding-group-size=256", kWidestGroup),
    becomes(kEmbedding, "8,0 8,none 8,None 8,512 8,1024 torchao:8,0",
            "--embedding-quant=int8 --embedding-group-size=256", kWidestGroup),
    becomes(kEmbedding, "4,* torchao:4,*", "--embedding-quant=int4 --embedding-group-size={}"),
    becomes(kEmbedding, "8,* torchao:8,*", "--embedding-quant=int8 --embedding-group-size={}"),
    needless("--qembedding_encoder --qembedding_encoder_group_size", kAny,
             "an encoder has only a small table of positions"),
    needless("--qlinear_packing_format --qlinear_encoder_packing_format", kAny,
             "each device packs the weights as suits it"),
    impossible("--quantize_kv_cache --static_quantize_kv_cache", kSwitch,
               "the cache is chosen when the model runs. Drop it, and run with --int8-cache"),
    impossible("--static_quantize_kv_cache_scale", kAny,
               "keys and values take 16 bits at the least. Drop it"),
    impossible("-qat --use_qat", kSwitch, kQuantizeHere),
    impossible("--pt2e_quantize -sq --use_spin_quant --optimized_rotation_path --preq_mode --preq_group_size "
               "--preq_embedding_quantize --calibration_tasks --calibration_limit --calibration_seq_length "
               "--calibration_data",
               kAny, kQuantizeHere),

    // Back ends
    becomes("--recipe", "portable xnnpack", "?--target=cpu"),
    becomes("--recipe", "metal", "--target=metal"),
    becomes("--recipe", "cuda cuda-windows", "--target=vulkan", "Ingot drives NVIDIA's GPUs through Vulkan"),
    becomes("-X --xnnpack", kSwitch, "?--target=cpu"),
    becomes("-V --vulkan", kSwitch, "--target=vulkan"),
    becomes("--mps --mlx", kSwitch, "--target=metal"),
    needless("--device", kAny, "an export runs on the CPU, and its file on any device"),
    needless("--xnnpack-extended-ops --use-torchao-kernels --use-torchao-kernels-linear "
             "--use-torchao-kernels-tied-embedding --vulkan-force-fp16",
             kSwitch, "kernels are chosen on the device"),
    impossible(
        "--coreml --coreml-enable-state --coreml-preserve-sdpa --qnn --use_qnn_sha --openvino --openvino_awq "
        "--openvino_scale_estimation --vgf --arm-vgf",
        kSwitch, kNoSuchDevice),
    impossible("--coreml-quantize --coreml-ios --coreml-compute-units --soc_model --openvino_device "
               "--vgf-compile-spec --vgf-quantize-scope",
               kAny, kNoSuchDevice),

    // Diagnostics
    needless("-v --verbose", kSwitch, "`ingot inspect --graph` shows the result"),
    needless("--profile_memory", kSwitch, "every export prints the memory that a run needs"),
    needless("--generate_etrecord", kSwitch, kProfile),
    needless("-prof --profile_path", kAny, kProfile),
    impossible("--export_only", kSwitch, "Ingot writes no torch.export archive. Drop it"),
});

// llama_main, and the runners of Qwen3.5 MoE, Whisper, Parakeet and both Voxtrals.
constexpr auto kRun = std::to_array<Alias>({
    // Files
    becomes("--model_path", kAny, "={} --runner"),
    becomes("--tokenizer_path", kAny, "--tokenizer={}"),
    needless("--data_path --data_paths", kAny, "the weights are in the .ingot file"),
    becomes("--processor_path --preprocessor_path", kAny, "--has-processor",
            "not needed, since Ingot computes the audio's features"),
    needless("--method_name", "forward", "that is the function which runs"),

    // Text
    becomes("--prompt", kAny, "--prompt={}"),
    becomes("--prompt_file", kAny, "--prompt-file={}"),
    becomes("--num_bos", kAny, "--num-bos={} --runner"),
    becomes("--num_eos", kAny, "--num-eos={} --runner"),
    becomes("--max_new_tokens --seq_len --cpu_threads --seed", "-1", ""),
    becomes("--max_new_tokens", kAny, "--max-new-tokens={}"),
    becomes("--seq_len", kAny, "--seq-len={}"),
    becomes("--ignore_eos", kSwitch, "--ignore-eos"),
    becomes("--temperature", kAny, "--temperature={}"),
    becomes("--top_k", kAny, "--top-k={}"),
    becomes("--top_p", kAny, "--top-p={}"),
    becomes("--seed", kAny, "--seed={}"),

    // Speech
    becomes("--audio_path", kAny, "--audio={} --runner"),
    becomes("--timestamps", kAny, "--timestamps={} --runner"),
    becomes("--streaming", kSwitch, "--stream --runner"),
    becomes("--mic", kSwitch, "--audio=- --stream --runner"),
    needless("--mic_chunk_ms", kAny, "sound is taken as it comes"),
    needless("--offline_max_new_tokens", kAny, "the transcript ends with the audio"),
    needless("--color", kAny, "Ingot prints plain text"),

    // Timing. --warmup is a switch in two runners, and a count in another.
    becomes("--cpu_threads", kAny, "--threads={}"),
    becomes("--warmup", kSwitch, "--warmup=1"),
    becomes("--warmup", kAny, "--warmup={}"),
    becomes("--num_iters", kAny, "--repeat={}"),
    needless("--cuda_graph", kSwitch, "a GPU always replays recorded steps"),
    needless("--runtime_profile", kSwitch, kProfile),
    needless("--etdump_path", kAny, kProfile),
});

}  // namespace

std::span<const Alias> aliases_of(std::string_view command) {
  if (command == "export") return kExport;
  if (command == "run") return kRun;
  return {};
}

}  // namespace ingot::cli
