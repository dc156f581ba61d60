#include "engine/step.h"

#include <algorithm>

namespace ingot {
namespace {

// Most masks are there before the model's call ends. This spares a job with one that is nearly so from
// missing the next step.
constexpr std::chrono::milliseconds kMaskPatience{2};

}  // namespace

EngineStep::EngineStep(DecoderSession& session, std::span<const Share> shares) : session_(session) {
  for (const auto& [job, rows] : shares) {
    const std::span<const Token> unread = job->unread_tokens().first(rows);
    Part& part = parts_.emplace_back(Part{job, {unread.begin(), unread.end()}});
    if (job->unread() > 1) prompt_rows_ += rows;
    if (rows < job->unread()) continue;
    part.tokens.insert(part.tokens.end(), job->guesses.begin(), job->guesses.end());
    part.draws = 1 + std::ssize(job->guesses);
  }
  queue(0);
}

EngineStep::EngineStep(DecoderSession& session, const EngineStep& previous) : session_(session) {
  for (const Part& part : previous.parts_) parts_.push_back({.job = part.job, .draws = 1});
  queue(1);
}

bool EngineStep::leaves_tokens_on_device() const {
  return std::ranges::all_of(parts_, [&](const Part& part) {
    return part.draws == 1 && !part.draws_on_host && (part.outputs() == 1 || parts_.size() == 1);
  });
}

std::vector<Job*> EngineStep::jobs() const {
  std::vector<Job*> jobs(parts_.size());
  std::ranges::transform(parts_, jobs.begin(), &Part::job);
  return jobs;
}

void EngineStep::submit_after(const auto& commands) {
  try {
    commands();
    ticket_ = session_.backend().submit();
  } catch (...) {
    finish_quietly(session_.backend());  // queued reads point into this step
    throw;
  }
}

void EngineStep::queue(int64_t steps_ahead) {
  Decoder& decoder = session_.decoder();
  needs_sampler_ = std::ranges::any_of(
      parts_, [](const Part& part) { return part.draws > 0 && part.job->needs_sampler(); });
  std::vector<op::SampleSettings> settings;
  for (Part& part : parts_) {
    const int64_t start = part.job->sequence.length();
    part.end = start + part.rows();
    part.wanted = part.end - part.job->first_wanted_logits(start, part.end);
    part.first_output = std::ssize(settings);
    for (int64_t draw = part.draws - part.outputs(); draw < part.draws; ++draw) {
      const op::SampleSettings own = part.job->settings(steps_ahead + draw);
      settings.push_back(draw < 0 || needs_sampler_ ? op::SampleSettings{.limit = own.limit} : own);
    }
  }
  std::vector<Feed> feeds;
  feeds.reserve(parts_.size());
  for (const Part& part : parts_)
    feeds.push_back({&part.job->sequence, part.tokens,
                     std::span(settings).subspan(part.first_output, part.outputs()),
                     part.job->images().shift_at(part.job->sequence.length()) + part.job->position_shift()});
  samples_.resize(settings.size());

  const std::vector<float> audio = embeddings();
  const ImageInputs images = image_inputs();
  std::vector<Argument> more = images.arguments();
  if (!audio.empty()) more.emplace_back(std::as_bytes(std::span(audio)));
  if (const Part& first = parts_[0]; first.job->request().arguments)
    more = first.job->request().arguments(first.job->sequence.length(), first.rows());
  submit_after([&] {
    decoder.step(feeds, more, images.embeddings.empty() ? nullptr : ImageTask::kDecoder);
    if (!samples_.empty() && !needs_sampler_) decoder.read_samples(samples_);
    for (Part& part : parts_) {
      part.draws_on_host = part.draws > 0 && part.job->draws_on_host();
      if (part.wanted == 0 && !part.draws_on_host) continue;
      const int64_t unwanted = std::max<int64_t>(part.end - part.job->request().logits.to, 0);
      part.logits.resize((part.outputs() - (part.draws_on_host ? 0 : unwanted)) * decoder.vocabulary());
      decoder.read_logits(part.logits, part.first_output);
    }
  });
}

// Nothing for a model that takes no audio.
std::vector<float> EngineStep::embeddings() {
  AudioEncoder* encoder = session_.audio_encoder();
  if (encoder == nullptr) return {};
  const int64_t width = encoder->window().width;
  std::vector<float> rows;
  for (const Part& part : parts_) {
    const size_t first = rows.size();
    rows.resize(first + part.rows() * width);
    has_encoded_ |=
        part.job->audio().embed(*encoder, part.job->sequence.length(), std::span(rows).subspan(first));
  }
  return rows;
}

// Nothing unless a row is an image's, so that text costs what it would without a tower.
ImageInputs EngineStep::image_inputs() const {
  const auto has_image = [](const Part& part) {
    return part.job->images().lies_in(part.job->sequence.length(), part.rows());
  };
  ImageInputs inputs;
  if (std::ranges::none_of(parts_, has_image)) return inputs;
  for (const Part& part : parts_)
    part.job->images().append_rows(*session_.vision(), part.job->sequence.length(), part.rows(), inputs);
  return inputs;
}

// Those that are late even then are applied on the host, whenever they come.
void EngineStep::await_masks() {
  const auto have_masks = [&](Job::Clock::time_point deadline) {
    return std::ranges::all_of(parts_, [&](const Part& part) {
      return part.draws == 0 || part.job->is_over() || part.job->has_mask_by(deadline);
    });
  };
  if (!have_masks(Job::Clock::now() + kMaskPatience)) session_.backend().wait(ticket_);
  for (Part& part : parts_) part.draws_on_host |= part.draws > 0 && !part.job->has_mask_by({});
}

void EngineStep::sample(DeviceSampler& sampler) {
  if (!needs_sampler_) return;
  await_masks();
  submit_after([&] {
    Decoder& decoder = session_.decoder();
    decoder.read_samples(samples_);  // only now, since a GPU pauses for each run of transfers
    std::vector<DeviceSampler::Row> rows(samples_.size(), {.draw = {.limit = 1}});
    bool is_needed = false;
    for (Part& part : parts_) {
      if (part.draws_on_host && std::ssize(part.logits) < part.outputs() * decoder.vocabulary()) {
        if (!part.logits.empty()) session_.backend().wait(ticket_);  // a queued read points into them
        part.logits.resize(part.outputs() * decoder.vocabulary());
        decoder.read_logits(part.logits, part.first_output);
      }
      if (part.draws_on_host || part.job->is_over() || part.job->must_start_over()) continue;
      for (int64_t draw = 0; draw < part.draws; ++draw) {
        rows[part.first_output + part.outputs() - part.draws + draw] = part.job->describe_draw(draw);
        is_needed = true;
      }
    }
    if (is_needed) sampler.queue(rows, results_);
  });
}

ReplyToken EngineStep::drawn(int64_t output, const Job& job) const {
  if (!needs_sampler_) return {{samples_[output]}};
  ReplyToken token{{results_.tokens[output]}};
  const std::optional<int> likeliest = job.request().likeliest;
  if (!likeliest) return token;
  const int64_t first = output * results_.columns;
  token.log_probability = results_.scores[first];
  for (int64_t column = 1; column < std::min<int64_t>(1 + *likeliest, results_.columns); ++column)
    token.likeliest.push_back({results_.scored[first + column], results_.scores[first + column]});
  return token;
}

void EngineStep::finish(SequenceStore& store, EngineStats& stats) {
  session_.backend().wait(ticket_);
  ++stats.steps;
  for (Part& part : parts_) hand_out(part, store, stats);
}

void EngineStep::hand_out(Part& part, SequenceStore& store, EngineStats& stats) {
  Job& job = *part.job;
  const int64_t vocabulary = session_.decoder().vocabulary();
  if (part.wanted > 0 && !job.is_over()) {
    const int64_t start = part.end - part.wanted, end = std::min(part.end, job.request().logits.to);
    job.hand_over_logits(
        end, std::span(part.logits)
                 .subspan((part.outputs() - part.wanted) * vocabulary, (end - start) * vocabulary));
  }
  const std::vector<Token> guesses = std::exchange(job.guesses, {});
  for (int64_t draw = 0; draw < part.draws && !job.is_over() && !job.must_start_over(); ++draw) {
    const int64_t row = part.outputs() - part.draws + draw, output = part.first_output + row,
                  before = job.length();
    ReplyToken token = part.draws_on_host ? ReplyToken() : drawn(output, job);
    if (samples_[output] == op::kBrokenLogits || token.token == op::kBrokenLogits) {
      store.distrust(job.sequence);
      job.break_down(session_.backend());
    } else if (part.draws_on_host) {
      // The rows after a guess have masks that were begun only now.
      job.advance(std::span(part.logits).subspan(row * vocabulary, vocabulary),
                  Job::Clock::now() + (draw > 0 ? 1 : 0) * kMaskPatience);
    } else {
      job.advance(std::move(token));
    }
    const bool has_token = job.length() > before;
    stats.generated_tokens += has_token || job.is_stalled();
    if (!has_token || draw == std::ssize(guesses) || job.tokens().back() != guesses[draw]) break;
    ++stats.accepted_tokens;
  }
  stats.drafted_tokens += std::ssize(guesses);
  if (!guesses.empty() && !job.has_failed() && !job.must_start_over())
    store.rewind(job.sequence, job.length() - (job.is_stalled() ? 0 : 1));
}

}  // namespace ingot
