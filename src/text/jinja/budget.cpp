#include "text/jinja/budget.h"

#include "base/error.h"
#include "base/strings.h"

namespace ingot::jinja {
namespace {

constexpr size_t kMaxSteps = 50'000'000;
constexpr size_t kMaxString = 64'000'000;
constexpr size_t kMaxMemory = 512'000'000;
constexpr int kMaxDescent = 600;

thread_local size_t steps_used = 0;
thread_local size_t memory_used = 0;
thread_local int descended = 0;

}  // namespace

void reset_steps() { steps_used = 0; }

void spend_steps(size_t steps) {
  if (steps > kMaxSteps - steps_used) refuse("the template takes over {} steps", kMaxSteps);
  steps_used += steps;
}

void check_string_size(size_t size) {
  if (size > kMaxString) refuse("the template makes a text of over {}", human_bytes(kMaxString));
}

Reservation::~Reservation() { memory_used -= bytes_; }

void Reservation::grow(size_t bytes) {
  if (bytes > kMaxMemory - memory_used)
    refuse("the template needs over {} of memory", human_bytes(kMaxMemory));
  memory_used += bytes;
  bytes_ += bytes;
}

Descent::Descent(int weight) : weight_(weight) {
  if (descended + weight > kMaxDescent)
    refuse("the template nests too deeply, past about 60 brackets, 150 blocks or 200 macro calls");
  descended += weight;
}

Descent::~Descent() { descended -= weight_; }

}  // namespace ingot::jinja
