#include "text/grammar/json_schema.h"

#include <algorithm>

#include "base/error.h"
#include "text/grammar/keywords.h"
#include "text/grammar/number_range.h"
#include "text/grammar/pattern.h"

namespace ingot::grammar {
namespace {

constexpr size_t kMaxSchemaBytes = 256 << 10;
constexpr int kMaxNesting = 100;
constexpr size_t kMaxListed = 2000;
constexpr size_t kMaxExclusiveBranches = 64;

// A subschema's surroundings.
struct Place {
  std::string path;
  int depth = 0;
  Quoting quoting = Quoting::kJson;

  std::string at(std::string_view keyword) const { return str("{}/{:.100}", path, keyword); }
  // For another schema of the same value.
  Place beside(std::string_view step) const { return {at(step), depth + 1, quoting}; }
  // For a schema of one of the value's parts.
  Place within(std::string_view step) const { return {at(step), depth + 1}; }
};

struct Member {
  std::string name;
  const Json* schema = nullptr;
  bool required = false;
};

const Json& member_or_true(const Json& schema, std::string_view keyword) {
  static const Json kAnything = true;
  const Json* member = find_member(schema, keyword);
  return member != nullptr ? *member : kAnything;
}

void check_length(size_t length, size_t most, std::string_view where) {
  if (length > most) refuse("{}: has {} entries. Give at most {}", where, length, most);
}

const Json::Array& list_at(const Json& schema, std::string_view keyword, const Place& place) {
  static const Json::Array kNone;
  if (find_member(schema, keyword) == nullptr) return kNone;
  const Json::Array& list = schema[keyword].as_array(place.at(keyword));
  check_length(list.size(), kMaxListed, place.at(keyword));
  return list;
}

int32_t count_at(const Json& schema, std::string_view keyword, int32_t fallback, const Place& place) {
  if (schema[keyword].is_null()) return fallback;
  const int64_t count = schema[keyword].as_int(place.at(keyword));
  if (count < 0) refuse("{}: is negative. Give a count", place.at(keyword));
  return static_cast<int32_t>(std::min<int64_t>(count, kUnbounded));
}

// The tighter of an inclusive and an exclusive bound. `inward` is the sign of the side that is allowed.
std::optional<Bound> bound_at(const Json& schema, std::string_view inclusive, std::string_view exclusive,
                              int inward, const Place& place) {
  std::optional<Bound> tightest;
  for (const std::string_view keyword : {inclusive, exclusive}) {
    if (schema[keyword].is_null()) continue;
    const double value = schema[keyword].as_number(place.at(keyword));
    if (!tightest || value * inward >= tightest->value.as_number(inclusive) * inward)
      tightest = Bound{schema[keyword], keyword == exclusive};
  }
  return tightest;
}

// The declared members, then those that are only required.
std::vector<Member> members_of(const Json& schema, const Place& place) {
  std::vector<Member> members;
  const auto named = [&](const std::string& name) -> Member& {
    const auto known = std::ranges::find(members, name, &Member::name);
    return known != members.end()
               ? *known
               : members.emplace_back(name, &member_or_true(schema, "additionalProperties"));
  };
  if (!schema["properties"].is_null()) {
    const Json::Object& properties = schema["properties"].as_object(place.at("properties"));
    check_length(properties.size(), kMaxListed, place.at("properties"));
    for (const auto& [name, value] : properties) named(name).schema = &value;
  }
  for (const Json& name : list_at(schema, "required", place))
    named(name.as_string(place.at("required"))).required = true;
  return members;
}

class SchemaCompiler {
 public:
  SchemaCompiler(Builder& builder, const Json& root, std::string_view origin,
                 std::string_view end_of_bare = {})
      : builder_(builder),
        syntax_(builder),
        root_(root),
        search_(root, [&builder](size_t steps) { builder.spend(steps); }),
        origin_(origin),
        end_of_bare_(end_of_bare) {
    if (const size_t size = root.dump().size(); size > kMaxSchemaBytes)
      refuse("{}: has {} bytes. Give at most {}", origin, size, kMaxSchemaBytes);
  }

  Rule value(const Json& given, const Place& place) {
    if (place.depth > kMaxNesting)
      refuse("{}: is nested over {} levels deep. Flatten it", origin_, kMaxNesting);
    const Json schema = read(given, place.path);
    std::string text = schema.dump();
    builder_.spend(text.size());
    // Equal schemas share a rule, which also ends a recursion.
    const auto [entry, is_new] = rules_.try_emplace({std::move(text), place.quoting});
    if (is_new) {
      entry->second = builder_.impossible();
      builder_.extend(entry->second, new_value(schema, place));
    }
    return entry->second;
  }

  Rule tagged_members(MemberTags tags) {
    const Place place{.path = origin_};
    Json schema = assertions(root_, origin_);
    if (find_member(schema, "$ref") != nullptr) schema = with_reference(schema, place);
    for (const char* keyword : {"$ref", "allOf", "anyOf", "oneOf", "enum", "const"}) {
      if (find_member(schema, keyword) != nullptr)
        refuse("{}: {} cannot be enforced on a call in this model's format. Move it to a property", origin_,
               keyword);
    }
    std::vector<Rule> parts;
    for (const Member& member : members_of(schema, place)) {
      if (member.name.find('>') != std::string::npos)
        refuse("{}: this model cannot write the name \"{:.60}\" in a tag. Rename it", origin_, member.name);
      const Rule bare = value(*member.schema, {place.at("properties/" + member.name), 1, Quoting::kBare});
      const Rule written = builder_.sequence({builder_.literal(str("{}{}>\n", tags.open, member.name)), bare,
                                              builder_.literal(str("\n{}\n", tags.close))});
      parts.push_back(member.required ? written : builder_.optional(written));
    }
    return builder_.sequence(std::move(parts));
  }

 private:
  // Its assertions. They are sought among all its members, and a path is made for messages.
  Json read(const Json& schema, std::string_view path) const {
    builder_.spend(32 + (path.size() / 8) + (schema.is_object() ? 8 * schema.as_object(path).size() : 0));
    return assertions(schema, path);
  }

  std::string path_of_reference(const Json& schema) const {
    return str("{}{:.200}", origin_, std::string_view(schema["$ref"].as_string("$ref")).substr(1));
  }

  Rule new_value(const Json& schema, const Place& place) {
    const auto has = [&](std::string_view keyword) { return find_member(schema, keyword) != nullptr; };
    if (has("$ref")) {
      const Json resolved = with_reference(schema, place);
      return value(resolved, {path_of_reference(schema), place.depth + 1, place.quoting});
    }
    if (has("allOf")) {
      Json all = without_keyword(schema, "allOf");
      for (const Json& part : list_at(schema, "allOf", place)) {
        all = conjoin(std::move(all), read(part, place.at("allOf")), place.path);
        builder_.spend(all.dump().size());
      }
      return value(all, place.beside("allOf"));
    }
    if (has("anyOf") || has("oneOf")) return alternatives(schema, has("anyOf") ? "anyOf" : "oneOf", place);
    if (has("const") || has("enum")) return constants(schema, place);
    return typed(schema, place);
  }

  Json with_reference(const Json& schema, const Place& place) const {
    const Json* target = search_.find_reference(schema["$ref"]);
    if (target == nullptr) {
      refuse("{}: {:.80} names nothing in this schema. Refer to a part of it, such as \"#/$defs/Name\"",
             place.at("$ref"), schema["$ref"].dump());
    }
    return conjoin(without_keyword(schema, "$ref"), read(*target, path_of_reference(schema)), place.path);
  }

  Rule alternatives(const Json& schema, std::string_view keyword, const Place& place) {
    Json common = without_keyword(without_keyword(schema, keyword), "discriminator");
    // A tag with a default is not "required", but only writing it keeps the branches apart.
    if (const Json& tag = schema["discriminator"]["propertyName"]; tag.is_string())
      common = conjoin(std::move(common), Json::Object{{"required", Json::Array{tag}}}, place.path);
    const Json::Array& listed = list_at(schema, keyword, place);
    const bool exclusive = keyword == "oneOf";
    if (exclusive) check_length(listed.size(), kMaxExclusiveBranches, place.at(keyword));
    std::vector<Json> earlier;
    std::vector<Rule> rules;
    for (const Json& given : listed) {
      const Place here = place.beside(str("{}/{}", keyword, rules.size()));
      Json branch = conjoin(common, read(given, here.path), place.path);
      rules.push_back(value(branch, here));
      if (!exclusive) continue;
      if (find_member(branch, "$ref") != nullptr) branch = with_reference(branch, here);
      if (!std::ranges::all_of(
              earlier, [&](const Json& other) { return search_.exclude_each_other(branch, other); })) {
        refuse("{}: oneOf cannot be enforced, since a value might match two of its schemas. Use anyOf",
               place.path);
      }
      earlier.push_back(std::move(branch));
    }
    return builder_.choice(std::move(rules));
  }

  Rule constants(const Json& schema, const Place& place) {
    for (const auto& [keyword, unused] : schema.as_object(place.path)) {
      if (keyword != "type" && keyword != "enum" && keyword != "const" && keyword != "format")
        refuse("{}: {} cannot be enforced beside enum or const. List only values that meet it", place.path,
               keyword);
    }
    const Json* only = find_member(schema, "const");
    const Types types = declared_types(schema, place.path);
    std::vector<Rule> rules;
    for (const Json& constant :
         only != nullptr && schema["enum"].is_null() ? Json::Array{*only} : list_at(schema, "enum", place)) {
      if ((type_of(constant) & types) == 0 || (only != nullptr && *only != constant)) continue;
      const bool bare = place.quoting == Quoting::kBare && constant.is_string();
      rules.push_back(builder_.literal(bare ? constant.as_string("enum") : constant.dump()));
    }
    return builder_.choice(std::move(rules));
  }

  Rule typed(const Json& schema, const Place& place) {
    const Types types = intended_types(schema, place.path);
    std::vector<Rule> rules;
    // Bare words are also spelt as templates print them.
    const auto add_word = [&](std::string_view json, std::string_view python) {
      rules.push_back(builder_.literal(json));
      if (place.quoting == Quoting::kBare) rules.push_back(builder_.literal(python));
    };
    if ((types & kNull) != 0) add_word("null", "None");
    if ((types & kBoolean) != 0) {
      add_word("true", "True");
      add_word("false", "False");
    }
    if ((types & kInteger) != 0) {
      rules.push_back(add_number(builder_, bound_at(schema, "minimum", "exclusiveMinimum", 1, place),
                                 bound_at(schema, "maximum", "exclusiveMaximum", -1, place),
                                 (types & kFraction) == 0));
    }
    if ((types & kString) != 0) rules.push_back(string(schema, place));
    if ((types & kArray) != 0) rules.push_back(array(schema, place));
    if ((types & kObject) != 0) rules.push_back(object(schema, place));
    return builder_.choice(std::move(rules));
  }

  Rule string(const Json& schema, const Place& place) {
    const int32_t least = count_at(schema, "minLength", 0, place);
    const int32_t most = count_at(schema, "maxLength", kUnbounded, place);
    const bool has_format = !schema["format"].is_null();
    if (!has_format && schema["pattern"].is_null()) {
      if (place.quoting == Quoting::kBare && least == 0 && most == kUnbounded)
        return builder_.text_without(end_of_bare_);
      return syntax_.quoted(builder_.repeat(syntax_.any_character(place.quoting), least, most),
                            place.quoting);
    }
    if (has_format && !schema["pattern"].is_null())
      refuse("{}: format cannot be enforced beside pattern. Keep one of them", place.path);
    const std::string_view keyword = has_format ? "format" : "pattern";
    const std::string where = place.at(keyword);
    const std::string& given = schema[keyword].as_string(where);
    const std::optional<std::string> source = has_format ? format_pattern(given) : given;
    if (!source) refuse("{}: \"{:.60}\" cannot be enforced. Remove it, or give a pattern", where, given);
    const Pattern pattern = add_pattern(builder_, syntax_, *source, place.quoting, where);
    if (pattern.shortest < least || pattern.longest > most) {
      refuse("{}: {} cannot be enforced beside {}. Give only a pattern that counts, such as ^[a-z]{{2,8}}$",
             place.path, pattern.shortest < least ? "minLength" : "maxLength", keyword);
    }
    return syntax_.quoted(pattern.rule, place.quoting);
  }

  Rule array(const Json& schema, const Place& place) {
    const int32_t least = count_at(schema, "minItems", 0, place);
    const int32_t most = count_at(schema, "maxItems", kUnbounded, place);
    if (least > most) return builder_.impossible();
    if (most == 0) return syntax_.enclose("[]", builder_.impossible(), true);
    if (schema["items"].is_array()) refuse("{}: is a list. Call it prefixItems", place.at("items"));
    const Rule other = value(member_or_true(schema, "items"), place.within("items"));
    std::vector<Rule> leading;
    for (const Json& item : list_at(schema, "prefixItems", place))
      leading.push_back(value(item, place.within(str("prefixItems/{}", leading.size()))));
    if (leading.empty()) leading.push_back(other);
    const int32_t count = std::min(static_cast<int32_t>(leading.size()), most);
    Rule rest = builder_.repeat(builder_.sequence({syntax_.comma(), other}), std::max(least - count, 0),
                                most == kUnbounded ? most : most - count);
    for (int32_t index = count - 1; index > 0; --index) {
      rest = builder_.sequence({syntax_.comma(), leading[index], rest});
      if (index >= least) rest = builder_.optional(rest);
    }
    return syntax_.enclose("[]", builder_.sequence({leading[0], rest}), least == 0);
  }

  Rule object(const Json& schema, const Place& place) {
    const std::vector<Member> members = members_of(schema, place);
    // The members from some point on: when they come first, and when a comma must lead.
    Rule first = builder_.impossible();
    Rule rest = builder_.empty();
    const Json& additional = schema["additionalProperties"];
    if (additional.is_null() ? schema["properties"].is_null() : additional != Json(false)) {
      std::vector<std::string> names(members.size());
      std::ranges::transform(members, names.begin(), &Member::name);
      const Rule other = syntax_.member(
          syntax_.string_except(names),
          value(member_or_true(schema, "additionalProperties"), place.within("additionalProperties")));
      rest = builder_.repeat(builder_.sequence({syntax_.comma(), other}));
      first = builder_.sequence({other, rest});
    }
    for (auto member = members.rbegin(); member != members.rend(); ++member) {
      const Rule written = syntax_.member(builder_.literal(Json(member->name).dump()),
                                          value(*member->schema, place.within("properties/" + member->name)));
      const Rule from_here = builder_.sequence({written, rest});
      const Rule after_comma = builder_.sequence({syntax_.comma(), from_here});
      first = member->required ? from_here : builder_.choice({from_here, first});
      rest = member->required ? after_comma : builder_.choice({after_comma, rest});
    }
    return syntax_.enclose("{}", first, std::ranges::none_of(members, &Member::required));
  }

  Builder& builder_;
  JsonSyntax syntax_;
  const Json& root_;
  SchemaSearch search_;
  std::string origin_;
  std::string_view end_of_bare_;
  std::map<std::pair<std::string, Quoting>, Rule> rules_;
};

Rule if_possible(const Builder& builder, Rule rule, std::string_view origin) {
  if (!builder.is_possible(rule))
    refuse("{}: no value satisfies it. Check its bounds and what it requires", origin);
  return rule;
}

}  // namespace

Rule add_json_schema(Builder& builder, const Json& schema, std::string_view origin) {
  return if_possible(builder, SchemaCompiler(builder, schema, origin).value(schema, {std::string(origin)}),
                     origin);
}

Rule add_tagged_members(Builder& builder, const Json& schema, std::string_view origin, MemberTags tags) {
  return if_possible(builder, SchemaCompiler(builder, schema, origin, tags.close).tagged_members(tags),
                     origin);
}

}  // namespace ingot::grammar
