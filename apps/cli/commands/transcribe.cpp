#include <chrono>

#include "base/notice.h"
#include "base/progress.h"
#include "cli/flags/model_options.h"
#include "cli/flags/overwrite.h"
#include "cli/render/output.h"
#include "cli/render/tensor_dump.h"
#include "cli/render/transcript_printer.h"
#include "model/inputs.h"
#include "os/signals.h"
#include "os/terminal.h"

namespace ingot::cli {
namespace {

constexpr double kLongAudioSeconds = 60;

void check_flags(const TranscribeCommand& command) {
  if (command.mic == !command.audio.empty()) refuse("give either audio files (- is standard input) or --mic");
  if (std::ranges::count(command.audio, "-") > 1) refuse("standard input can be read only once. Give one -");
  if (command.json && command.format.value_or("json") != "json")
    refuse("--json contradicts --format {}. Drop one of them", *command.format);
  if (command.no_timestamps && (command.format == "srt" || command.format == "vtt"))
    refuse("subtitles need times. Drop --no-timestamps");
  if (command.dump.empty()) return;
  if (command.audio.size() != 1) refuse("--dump takes the tensors of one file. Give exactly one");
  refuse_to_overwrite("--dump", command.dump, command.model, command.audio);
}

TranscribeOptions transcribe_options(const TranscribeCommand& command) {
  return {.language = command.language == "auto" ? "" : command.language,
          .translate = command.translate,
          .timestamps = !command.no_timestamps,
          .word_timestamps =
              command.word_timestamps || (!command.timed_lists.empty() && command.timed_lists != "segment"),
          .prompt = command.prompt,
          .delay_ms = command.delay,
          .live = command.stream || command.mic,
          .max_new_tokens = command.max_new_tokens,
          .fallback = !command.no_fallback};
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
  bool has_failed() const { return failure_ != nullptr; }
  void throw_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  audio::Source& source_;
  bool live_;
  bool was_audible_ = false;
  std::exception_ptr failure_;
};

std::string clock_time(uint64_t seconds) {
  return str("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

// A file's name may be any bytes, and JSON may not.
std::string valid_utf8(std::string name) { return unicode::take_text(name, true); }

// What stands for the text of a model that has no tokenizer.
Segment spelt_as_ids(Segment segment) {
  for (const Token token : segment.tokens) segment.text += str(" {}", token);
  segment.words.clear();
  return segment;
}

std::unique_ptr<Model> open_speech_model(const TranscribeCommand& command) {
  OpenOptions options = model_options(Use::kSpeech, command.model, command.device);
  options.on_read = [&](const Model& found, EngineOptions& /*sizes*/) {
    if ((command.timed_lists == "token" || command.timed_lists == "all") &&
        found.kind() != TaskKind::kTranscribeTransducer)
      refuse("{} gives no times for single tokens. Use --timestamps segment", command.model.model);
  };
  return open_model(command.model.model, options);
}

// A speech model on its device, and what the command wants of it.
class Job {
 public:
  explicit Job(const TranscribeCommand& command)
      : command_(command),
        format_(command.format.value_or(command.json ? "json" : "text")),
        model_(open_speech_model(command)),
        has_tokenizer_(model_->has_tokenizer()) {
    // The first Ctrl-C ends the audio, so that the last words still come out.
    if (command.stream || command.mic) os::catch_stop_signals(os::StopSignals::kInterrupt);
    if (command.mic) notice("Listening. Press Ctrl-C to stop");
  }

  void transcribe(audio::Source& source) {
    TranscribeOptions options = transcribe_options(command_);
    // To Whisper, this means more than none: it sets the checkpoint's own language aside.
    if (model_->kind() == TaskKind::kTranscribeWindows) options.language = command_.language;
    std::optional<TensorDump> dump;
    if (!command_.dump.empty())
      options.on_tensor = std::bind_front(&TensorDump::append, &dump.emplace(command_.dump));
    if (command_.audio.size() > 1 && format_ != "json") print_line("==> {} <==", source.name());

    const auto started = std::chrono::steady_clock::now();
    Monitor monitor(source, options.live);
    const auto [audio_seconds, has_text] = print_transcript(monitor, std::move(options));
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
    if (dump) dump->commit();

    if (!has_text && has_tokenizer_ && monitor.was_audible())
      notice("{}: has sound, in which the model heard no words", source.name());
    notice("{}: {:.1f} s of audio in {:.3f} s, {:.1f} times real time", source.name(), audio_seconds, seconds,
           per_second(audio_seconds, seconds));
  }

 private:
  struct Outcome {
    double audio_seconds;
    bool has_text;
  };

  Outcome print_transcript(Monitor& source, TranscribeOptions options) {
    std::optional<Progress> progress;
    if (const double length = source.seconds().value_or(0); length > kLongAudioSeconds && !options.live) {
      progress.emplace("Transcribing " + source.name(), static_cast<uint64_t>(length), clock_time);
      options.on_progress = [&progress, shown = uint64_t{0}](double seconds) mutable {
        const uint64_t done = std::max(static_cast<uint64_t>(seconds), shown);
        progress->advance(done - std::exchange(shown, done));
      };
    }
    // The bar takes the terminal's last line, so text must not leave that open.
    TranscriptPrinter printer({.format = format_,
                               .words = command_.word_timestamps,
                               .live = options.live,
                               .whole_lines = progress && os::is_terminal(os::Stream::kOutput),
                               .timed_lists = command_.timed_lists});
    std::optional<double> transcribed_until;
    const SegmentHandler on_segment = [&](const Segment& segment) {
      transcribed_until = segment.end;
      const std::string text =
          printer.push(has_tokenizer_ || format_ == "json" ? segment : spelt_as_ids(segment));
      if (progress) {
        progress->interject([&] { print(text); });
      } else {
        print(text);
      }
    };
    const auto print_incomplete = [&] {
      const double end = transcribed_until.value_or(0);
      print(printer.push({.start = end, .end = end + 1, .text = " [incomplete]"}));
      print(printer.finish({}));
    };
    TranscriptSummary summary;
    try {
      summary = model_->transcriber().transcribe(source, options, on_segment);
    } catch (const std::runtime_error&) {
      progress.reset();
      // Part of a transcript is of use, but as JSON it would pass for the whole.
      if (transcribed_until && format_ != "json") print_incomplete();
      throw;
    }
    progress.reset();
    Json::Object details{{"file", valid_utf8(source.name())},
                         {"language", summary.language.empty() ? Json() : Json(summary.language)},
                         {"duration", summary.audio_seconds},
                         {"device", model_->device()}};
    if (source.has_failed()) details.emplace_back("incomplete", true);
    if (!source.has_failed() || format_ == "json") {
      print(printer.finish(details));
    } else if (transcribed_until) {
      print_incomplete();
    }
    source.throw_failure();
    return {summary.audio_seconds, printer.has_text()};
  }

  const TranscribeCommand& command_;
  std::string format_;
  std::unique_ptr<Model> model_;
  bool has_tokenizer_;
};

}  // namespace

void execute(const TranscribeCommand& command) {
  check_flags(command);
  const audio::OpenOptions open{.allow_raw = command.stream || command.raw_audio,
                                .should_stop = os::stop_requested};
  if (command.audio.size() <= 1) {
    // The audio comes first, since getting the model may take minutes.
    const auto source = command.mic ? audio::open_microphone(open) : audio::open_file(command.audio[0], open);
    Job(command).transcribe(*source);
    return;
  }
  Job job(command);
  size_t failures = 0;
  for (const std::string& path : command.audio) {
    if (os::stop_requested()) break;
    try {
      job.transcribe(*audio::open_file(path, open));
    } catch (const InputError& error) {
      notice("ingot: {}", error.what());
      ++failures;
    }
  }
  if (failures > 0) refuse("{} of {} files could not be transcribed", failures, command.audio.size());
}

}  // namespace ingot::cli
