#include <chrono>
#include <cmath>
#include <future>

#include "base/notice.h"
#include "cli/flags/model_options.h"
#include "cli/flags/overwrite.h"
#include "cli/render/output.h"
#include "cli/render/tensor_dump.h"
#include "cli/transcribe/console.h"
#include "cli/transcribe/outputs.h"
#include "os/signals.h"
#include "os/terminal.h"

namespace ingot::cli {
namespace {

constexpr double kLongAudioSeconds = 60;
constexpr int kBeamsInUsualBatch = 8;

bool is_live(const TranscribeCommand& command) { return command.stream || command.mic; }

bool writes_subtitles(const TranscribeCommand& command) {
  return std::ranges::any_of(command.formats,
                             [](const std::string& format) { return format == "srt" || format == "vtt"; });
}

void check_flags(const TranscribeCommand& command) {
  if (command.mic == !command.audio.empty()) refuse("give either audio files (- is standard input) or --mic");
  if (std::ranges::count(command.audio, "-") > 1) refuse("standard input can be read only once. Give one -");
  const std::vector<std::string> formats = formats_of(command);
  if (command.json && formats != std::vector<std::string>{"json"})
    refuse("--json contradicts --format {}. Drop one of them", join(formats, ","));
  if (formats.size() > 1 && command.output_dir.empty())
    refuse("several formats need files. Add --output-dir");
  if (command.no_timestamps && writes_subtitles(command))
    refuse("subtitles need times. Drop --no-timestamps");
  if (std::isnan(command.cues.seconds)) refuse("--max-cue-seconds is not a number");
  if (command.mic && (command.raw_format || command.rate))
    refuse("--raw-format and --rate describe a file or a pipe. Drop them with --mic");
  if (command.channels == "separate" && is_live(command))
    refuse("--channels separate takes a whole recording. Drop it, or --stream and --mic");
  if (command.dump.empty()) return;
  std::error_code absent;
  if (command.audio.size() != 1 || std::filesystem::is_directory(command.audio[0], absent))
    refuse("--dump takes the tensors of one file. Give exactly one");
  refuse_to_overwrite("--dump", command.dump, command.model, command.audio);
}

TranscribeOptions transcribe_options(const TranscribeCommand& command) {
  return {.language = command.language,
          .translate = command.translate,
          .timestamps = !command.no_timestamps,
          .word_timestamps =
              command.word_timestamps || (!command.timed_lists.empty() && command.timed_lists != "segment"),
          .subtitles = writes_subtitles(command),
          .confidence = std::ranges::count(formats_of(command), "json") > 0,
          .prompt = command.prompt,
          .hotwords = command.hotwords,
          .delay_ms = command.delay,
          .live = is_live(command),
          .vad = !command.no_vad,
          .max_new_tokens = command.max_new_tokens,
          .beam_size = command.beam_size,
          .fallback = !command.no_fallback};
}

audio::OpenOptions audio_options(const TranscribeCommand& command) {
  const audio::RawFormat raw{.is_float = command.raw_format != "s16le",
                             .rate = command.rate.value_or(audio::kSampleRate),
                             .is_certain = command.raw_format || command.rate};
  return {.raw = raw.is_certain || command.stream || command.raw_audio ? std::optional(raw) : std::nullopt,
          .should_stop = os::stop_requested};
}

// Notes whether there was anything to hear. Live sound cannot be had again, so its failure counts as its end
// until the last words are out.
class Monitor : public audio::Source {
 public:
  Monitor(audio::Source& source, bool live) : source_(source), live_(live) {}

  size_t read(std::span<float> samples) override {
    size_t count = 0;
    try {
      if (!failure_) count = source_.read(samples);
    } catch (const std::runtime_error&) {
      if (!live_) throw;
      failure_ = std::current_exception();
    }
    was_audible_ = was_audible_ || audio::is_audible(samples.first(count));
    return count;
  }
  std::optional<double> seconds() const override { return source_.seconds(); }
  std::string name() const override { return source_.name(); }

  bool was_audible() const { return was_audible_; }
  std::exception_ptr failure() const { return failure_; }

 private:
  audio::Source& source_;
  bool live_;
  bool was_audible_ = false;
  std::exception_ptr failure_;
};

std::string clock_time(uint64_t seconds) {
  return str("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

std::unique_ptr<Model> open_speech_model(const TranscribeCommand& command) {
  OpenOptions options = model_options(Use::kSpeech, command.model, command.device);
  options.on_read = [&](const Model& found, EngineOptions& sizes) {
    // Other transcribers refuse beams by their own name.
    const bool has_beams = command.beam_size > 0 && found.kind() == TaskKind::kTranscribeWindows;
    const int beams = has_beams ? command.beam_size : found.beams();
    // One stream, or the tensors of one piece after another, can use no more.
    const bool is_single = is_live(command) || !command.dump.empty();
    sizes.batch = command.batch.value_or(is_single || beams > kBeamsInUsualBatch ? beams : 0);
    if ((command.timed_lists == "token" || command.timed_lists == "all") &&
        found.kind() != TaskKind::kTranscribeTransducer)
      refuse("{} gives no times for single tokens. Use --timestamps segment", command.model.model);
  };
  return open_model(command.model.model, options);
}

// A speech model on its device, and what the command wants of it.
class Job {
 public:
  Job(const TranscribeCommand& command, std::vector<Recording> recordings)
      : command_(command), recordings_(std::move(recordings)), model_(open_speech_model(command)) {
    model_->transcriber().recognizer(
        transcribe_options(command));  // bad options are refused once for all files
    // The first Ctrl-C ends the audio, so that the last words still come out.
    if (is_live(command)) os::catch_stop_signals(os::StopSignals::kInterrupt);
    if (command.mic) notice("Listening. Press Ctrl-C to stop");
  }

  // `source` is null if channels are separate.
  void transcribe(size_t index, audio::Source* source) {
    const std::string name = source != nullptr ? source->name() : recordings_[index].path;
    TranscribeOptions options = transcribe_options(command_);
    std::optional<TensorDump> dump;
    if (!command_.dump.empty())
      options.on_tensor = std::bind_front(&TensorDump::append, &dump.emplace(command_.dump));
    const bool prints = command_.output_dir.empty();
    if (recordings_.size() > 1 && prints && formats_of(command_)[0] != "json")
      console_.print(index, str("==> {} <==\n", name));
    if (source != nullptr) show_progress(*source, options);

    // The bar takes the terminal's last line, so text must not leave that open.
    Outputs outputs(command_, recordings_[index],
                    {.words = command_.word_timestamps,
                     .live = options.live,
                     .whole_lines = prints && console_.has_bar() && os::is_terminal(os::Stream::kOutput),
                     .cues = command_.cues,
                     .timed_lists = command_.timed_lists},
                    model_->has_tokenizer(), std::bind_front(&Console::print, &console_, index));
    const auto started = std::chrono::steady_clock::now();
    Heard heard;
    try {
      const SegmentHandler on_segment = std::bind_front(&Outputs::push, &outputs);
      heard =
          source != nullptr ? hear(*source, options, on_segment) : hear_channels(index, options, on_segment);
    } catch (const std::runtime_error&) {
      end_progress();
      outputs.abandon();
      throw;
    }
    end_progress();

    const TranscriptSummary& summary = heard.summary;
    Json::Object details{{"file", printable_name(name)},
                         {"language", summary.language.empty() ? Json() : Json(summary.language)},
                         {"duration", summary.audio_seconds},
                         {"skipped", std::round(summary.skipped_seconds * 1000) / 1000},
                         {"device", model_->device()}};
    if (heard.failure) details.emplace_back("incomplete", true);
    outputs.finish(details, !heard.failure);
    if (heard.failure) std::rethrow_exception(heard.failure);
    if (dump) dump->commit();
    report(index, name, heard, outputs.has_text(), std::chrono::steady_clock::now() - started);
  }

  // As many at once as the model's batch, so that short ones fill it too.
  void transcribe_all() {
    if (!command_.output_dir.empty())
      console_.start_bar("Transcribing files", recordings_.size(),
                         [](uint64_t count) { return std::to_string(count); });
    std::atomic<size_t> next = 0, failures = 0;
    const auto work = [&] {
      try {
        for (size_t index = next++; index < recordings_.size() && !os::stop_requested(); index = next++)
          failures += try_to_transcribe(index) ? 0 : 1;
      } catch (...) {
        next = recordings_.size();
        throw;
      }
    };
    std::vector<std::future<void>> helpers;
    for (size_t count = 1; count < files_at_once(); ++count)
      helpers.push_back(std::async(std::launch::async, work));
    work();
    for (std::future<void>& helper : helpers) helper.get();
    console_.end_bar();
    if (failures > 0) refuse("{} of {} files could not be transcribed", failures.load(), recordings_.size());
  }

 private:
  struct Heard {
    TranscriptSummary summary;
    bool was_audible = false;
    std::exception_ptr failure;  // of a live source
  };

  size_t files_at_once() const {
    const int64_t most = is_live(command_) ? 1 : model_->transcriber().batch();
    return std::min<size_t>(recordings_.size(), std::min(most, command_.jobs.value_or(most)));
  }

  bool try_to_transcribe(size_t index) {
    bool has_succeeded = true;
    try {
      const bool is_mixed = command_.channels == "mix";
      transcribe(index, is_mixed ? audio::open_file(recordings_[index].path, audio_options(command_)).get()
                                 : nullptr);
    } catch (const InputError& error) {
      console_.tell(index, str("ingot: {}", error.what()));
      has_succeeded = false;
    }
    console_.finish(index);
    if (!command_.output_dir.empty()) console_.advance_bar(1);
    return has_succeeded;
  }

  Heard hear(audio::Source& source, const TranscribeOptions& options, const SegmentHandler& on_segment) {
    Monitor monitor(source, options.live);
    const TranscriptSummary summary = model_->transcriber().transcribe(monitor, options, on_segment);
    return {summary, monitor.was_audible(), monitor.failure()};
  }

  Heard hear_channels(size_t index, const TranscribeOptions& options, const SegmentHandler& on_segment) {
    ChannelTranscripts channels;
    bool was_audible = false;
    audio::for_each_channel(recordings_[index].path, audio_options(command_),
                            [&](audio::Source& source, int channel) {
                              Monitor monitor(source, false);
                              channels.add(model_->transcriber(), monitor, channel, options);
                              was_audible = was_audible || monitor.was_audible();
                            });
    return {channels.finish(on_segment), was_audible};
  }

  bool has_own_bar() const {
    return recordings_.size() == 1 || (files_at_once() == 1 && command_.output_dir.empty());
  }

  void show_progress(const audio::Source& source, TranscribeOptions& options) {
    const double length = source.seconds().value_or(0);
    if (length <= kLongAudioSeconds || options.live || !has_own_bar()) return;
    console_.start_bar("Transcribing " + source.name(), static_cast<uint64_t>(length), clock_time);
    options.on_progress = [this, shown = uint64_t{0}](double seconds) mutable {
      const uint64_t done = std::max(static_cast<uint64_t>(seconds), shown);
      console_.advance_bar(done - std::exchange(shown, done));
    };
  }

  void end_progress() {
    if (has_own_bar()) console_.end_bar();
  }

  void report(size_t index, const std::string& name, const Heard& heard, bool has_text,
              std::chrono::duration<double> taken) {
    const TranscriptSummary& summary = heard.summary;
    if (summary.skipped_sound > 0) {
      console_.tell(
          index,
          str("{}: skipped {:.1f} s in which no speech was found, {:.1f} s of it not silent. If that is "
              "singing or a faint voice, add --no-vad",
              name, summary.skipped_seconds, summary.skipped_sound));
    } else if (summary.skipped_seconds > 0) {
      console_.tell(index, str("{}: skipped {:.1f} s of silence", name, summary.skipped_seconds));
    }
    if (!has_text && model_->has_tokenizer() && heard.was_audible)
      console_.tell(index, str("{}: has sound, in which the model heard no words", name));
    console_.tell(
        index, str("{}: {:.1f} s of audio in {:.3f} s, {:.1f} times real time", name, summary.audio_seconds,
                   taken.count(), per_second(summary.audio_seconds, taken.count())));
  }

  const TranscribeCommand& command_;
  std::vector<Recording> recordings_;
  std::unique_ptr<Model> model_;
  Console console_;
};

}  // namespace

void execute(const TranscribeCommand& command) {
  check_flags(command);
  const std::vector<Recording> recordings = list_recordings(command);
  if (recordings.size() > 1) return Job(command, recordings).transcribe_all();

  // The audio comes first, since getting the model may take minutes.
  const audio::OpenOptions open = audio_options(command);
  const std::string& path = recordings[0].path;
  const bool is_mixed = command.channels == "mix";
  std::unique_ptr<audio::Source> source;
  std::error_code absent;
  if (command.mic) source = audio::open_microphone(open);
  // Separate channels open the file themselves, and a pipe can be read only once.
  if (!command.mic && (is_mixed || (path != "-" && !std::filesystem::is_other(path, absent))))
    source = audio::open_file(path, open);
  if (!is_mixed) source.reset();
  Job(command, recordings).transcribe(0, source.get());
}

}  // namespace ingot::cli
