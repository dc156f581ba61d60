#include "cli/foreign/executorch/translation.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/strings.h"

namespace ingot::cli {
namespace {

using Rows = std::vector<const Alias*>;

// gflags takes one dash or two before a long name, and either - or _ within it.
std::string plain_name(std::string_view flag) {
  if (flag.size() <= 2 || !flag.starts_with('-')) return std::string(flag);
  std::string name(flag.substr(flag.starts_with("--") ? 2 : 1));
  std::ranges::replace(name, '-', '_');
  return "--" + name;
}

std::optional<bool> parse_boolean(std::string word) {
  word = lower_case(word);
  if (std::ranges::count(split("true t yes y 1", ' '), word) > 0) return true;
  if (std::ranges::count(split("false f no n 0", ' '), word) > 0) return false;
  return std::nullopt;
}

// The text that the * stands for.
std::optional<std::string_view> match_value(const Alias& row, std::string_view value) {
  if (row.values.empty()) return std::nullopt;
  for (const std::string_view pattern : split(row.values, ' ')) {
    const std::string_view start = pattern.substr(0, pattern.find('*'));
    if (start == pattern ? value == pattern : value.starts_with(start)) return value.substr(start.size());
  }
  return std::nullopt;
}

class Translator {
 public:
  Translator(std::span<const std::string> arguments, std::span<const Alias> aliases, const OwnFlags& own)
      : rest_(arguments), aliases_(aliases), own_(own) {}

  Translation run() {
    while (!rest_.empty() && rest_.front() != "--") read_argument();
    // Before the others, so that a flag which lacks its value cannot take one of these for it.
    std::vector<std::string> translated;
    for (const auto& [flag, setting] : settings_) {
      if (setting.yields && mentioned_.contains(flag)) {
        note_unused(setting);
        continue;
      }
      if (!flag.empty()) translated.push_back(flag);
      if (setting.value) translated.push_back(*setting.value);
    }
    result_.arguments.insert(result_.arguments.begin(), translated.begin(), translated.end());
    result_.arguments.insert(result_.arguments.end(), rest_.begin(), rest_.end());
    return std::move(result_);
  }

 private:
  struct Setting {
    std::optional<std::string> value;
    bool yields = false;
    std::string typed;  // the flag whose main effect this is, if there is one
  };

  const std::string& take() {
    const std::string& argument = rest_.front();
    rest_ = rest_.subspan(1);
    return argument;
  }

  // Another spelling counts only if it is not one of the command's own.
  Rows rows_of(const std::string& flag) const {
    const bool is_own = own_(flag).has_value();
    Rows rows;
    for (const Alias& row : aliases_) {
      const auto fits = [&](std::string_view name) {
        return is_own ? name == flag : plain_name(name) == plain_name(flag);
      };
      if (std::ranges::any_of(split(row.names, ' '), fits)) rows.push_back(&row);
    }
    return rows;
  }

  static const Alias* switch_among(const Rows& rows) {
    const auto found = std::ranges::find_if(rows, [](const Alias* row) { return row->values.empty(); });
    return found == rows.end() ? nullptr : *found;
  }

  // --noflag changes nothing, since every switch is off unless it is given.
  bool turns_off(const std::string& flag) const {
    const std::string name = plain_name(flag);
    return name.starts_with("--no") && switch_among(rows_of("--" + name.substr(4))) != nullptr;
  }

  void read_argument() {
    const std::string& argument = take();
    const size_t equals = argument.starts_with('-') ? argument.find('=') : std::string::npos;
    const std::string flag = argument.substr(0, equals);
    std::optional<std::string> value;
    if (equals != std::string::npos) value = argument.substr(equals + 1);

    if (const Rows rows = rows_of(flag); !rows.empty()) {
      read_alias(flag, std::move(value), rows);
    } else if (value || !turns_off(flag)) {
      mentioned_.insert(flag.starts_with('-') ? flag : "");
      result_.arguments.push_back(argument);
      if (!value && own_(flag) == true && !rest_.empty()) result_.arguments.push_back(take());
    }
  }

  void read_alias(const std::string& flag, std::optional<std::string> value, const Rows& rows) {
    const Alias* as_switch = switch_among(rows);
    const bool may_count = as_switch != nullptr && rows.size() > 1;
    if (!value && !rest_.empty() && (as_switch == nullptr || (may_count && parse_integer(rest_.front()))))
      value = take();
    if (as_switch != nullptr && !(may_count && value && parse_integer(*value))) {
      const std::optional<bool> is_on = parse_boolean(value.value_or("true"));
      if (!is_on) refuse("{}: expected true or false, found '{:.40}'", flag, *value);
      if (*is_on) apply(*as_switch, flag, "");
      return;
    }
    if (!value) refuse("{} needs a value", flag);
    if (value->empty() && !own_(flag)) return;  // how scripts leave a path out
    std::vector<std::string> known;
    for (const Alias* row : rows) {
      if (const auto wild = match_value(*row, *value)) {
        apply(*row, row->values == "*" ? flag : str("{} {:.40}", flag, *value), *wild);
        return;
      }
      known.emplace_back(row->values);
    }
    refuse("{} {:.40} cannot be honoured. Use one of: {}", flag, *value, join(known, " "));
  }

  void apply(const Alias& row, const std::string& typed, std::string_view wild) {
    using enum Alias::Verdict;
    if (row.verdict == kImpossible) refuse("{} cannot be honoured: {}", typed, row.remark);
    if (!row.remark.empty())
      result_.notices.push_back(
          str("{}: {}{}", typed, row.verdict == kNeedless ? "not needed, since " : "", row.remark));
    if (row.ours.empty()) return;
    std::string cause = typed.starts_with('-') ? typed : "";
    for (std::string_view word : split(row.ours, ' ')) {
      Setting setting{.yields = word.starts_with('?'), .typed = std::exchange(cause, "")};
      if (setting.yields) word.remove_prefix(1);
      const size_t equals = word.find('=');
      if (equals != std::string_view::npos) {
        std::string& value = setting.value.emplace(word.substr(equals + 1));
        if (const size_t at = value.find("{}"); at != std::string::npos) value.replace(at, 2, wild);
      }
      set(std::string(word.substr(0, equals)), std::move(setting));
    }
  }

  // The last one wins, as in both of their parsers.
  void set(const std::string& flag, Setting setting) {
    const auto [place, is_new] = settings_.try_emplace(flag, setting);
    if (is_new) return;
    if (!setting.yields || place->second.yields) std::swap(place->second, setting);
    if (setting.yields) note_unused(setting);
  }

  void note_unused(const Setting& setting) {
    if (!setting.typed.empty())
      result_.notices.push_back(str("{}: not needed, since another flag decides that", setting.typed));
  }

  std::span<const std::string> rest_;
  std::span<const Alias> aliases_;
  const OwnFlags& own_;
  std::map<std::string, Setting> settings_;  // the positional argument is under ""
  std::set<std::string> mentioned_;          // by their own names
  Translation result_;
};

}  // namespace

Translation translate(std::span<const std::string> arguments, std::span<const Alias> aliases,
                      const OwnFlags& own) {
  return Translator(arguments, aliases, own).run();
}

}  // namespace ingot::cli
