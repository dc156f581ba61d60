#include "cli/render/profile_table.h"

#include "cli/render/output.h"

namespace ingot::cli {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

void ProfileTable::Row::add(const StepProfile& call) {
  ++calls;
  sum.seconds += call.seconds;
  sum.bytes += call.bytes;
  sum.operations += call.operations;
}

ProfileTable::ProfileTable(const std::vector<std::vector<StepProfile>>& runs) {
  for (size_t index = 0; index < runs[0].size(); ++index) {
    std::vector<double> times;
    times.reserve(runs.size());
    for (const auto& run : runs) times.push_back(run.at(index).seconds);
    StepProfile call = runs[0][index];
    call.seconds = median(std::move(times));

    const auto found = std::ranges::find(rows_, call.kernel, [](const Row& row) { return row.sum.kernel; });
    (found == rows_.end() ? rows_.emplace_back(Row{{call.kernel}}) : *found).add(call);
    total_.add(call);
  }
  std::ranges::sort(rows_, std::greater(), [](const Row& row) { return row.sum.seconds; });
}

void ProfileTable::print(std::string_view title) const {
  size_t width = title.size();
  for (const Row& row : rows_) width = std::max(width, row.sum.kernel.size());
  const auto print_row = [&](const Row& row) {
    const StepProfile& sum = row.sum;
    print_line("{:<{}} {:>6} {:>10.1f} {:>10.1f} {:>6.1f}% {:>8.1f} {:>8.3f}", sum.kernel, width, row.calls,
               sum.seconds * 1e6 / static_cast<double>(row.calls), sum.seconds * 1e6,
               per_second(100 * sum.seconds, total_.sum.seconds), per_second(sum.bytes, sum.seconds) / 1e9,
               per_second(sum.operations, sum.seconds) / 1e12);
  };
  print_line("\n{:<{}}  calls    µs/call         µs   share     GB/s  TFLOP/s", title, width);
  std::ranges::for_each(rows_, print_row);
  print_row(total_);
}

Json ProfileTable::to_json() const {
  Json::Array list;
  for (const Row& row : rows_) {
    list.emplace_back(Json::Object{{"kernel", row.sum.kernel},
                                   {"calls", row.calls},
                                   {"seconds", row.sum.seconds},
                                   {"bytes", row.sum.bytes},
                                   {"operations", row.sum.operations}});
  }
  return list;
}

}  // namespace ingot::cli
