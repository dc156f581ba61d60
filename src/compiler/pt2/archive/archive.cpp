#include "compiler/pt2/archive/archive.h"

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"
#include "compiler/pt2/archive/program.h"
#include "compiler/readers/pickle/pickle.h"

namespace ingot::pt2 {
namespace {

constexpr std::string_view kArchiveVersion = "0";
constexpr int64_t kSchemaMajor = 8;
// Until PyTorch 2.7 the graph had this name, and no folder.
constexpr const char* kOldProgram = "serialized_exported_program.json";
constexpr std::string_view kFormatMark = "archive_format";

[[noreturn]] void refuse_version(std::string_view found) {
  refuse(
      "has {}, and Ingot reads archive version {} with schema version {}, which PyTorch writes since 2.6. "
      "Save it with such a PyTorch, or update Ingot",
      found, kArchiveVersion, kSchemaMajor);
}

[[noreturn]] void refuse_damaged(std::string_view name) {
  refuse("the tensor {:.80} is missing or damaged. Save the program again, with its weights", name);
}

// Without the folder that holds them all, which is named after the file as it was saved.
Members members_of(const MappedFile& file) {
  Members members = zip_members(file.bytes(), "the archive");
  if (members.contains(kOldProgram)) return members;
  Members inner;
  for (const auto& [name, contents] : members) inner[name.substr(name.find('/') + 1)] = contents;
  return inner;
}

Shape integers_in(const Json& list) {
  Shape values;
  for (const Json& item : list.as_array("a tensor's sizes"))
    values.push_back(item["as_int"].as_int("a size"));
  return values;
}

StoredTensor as_reals(StoredTensor tensor) {
  if (tensor.view.type != ElementType::kC64) return tensor;
  tensor.view.type = ElementType::kF32;
  tensor.view.shape.push_back(2);
  return tensor;
}

}  // namespace

StoredTensor in_row_order(TensorView view, const Shape& strides, std::shared_ptr<const void> owner,
                          std::string_view name) {
  const int64_t width = bytes_of(view.type);
  double count = 1, reach = 1;
  bool is_dense = true;
  if (strides.size() != view.shape.size()) refuse_damaged(name);
  for (size_t axis = strides.size(); axis-- > 0;) {
    if (view.shape[axis] < 0 || strides[axis] < 0) refuse_damaged(name);
    is_dense = is_dense && (view.shape[axis] == 1 || static_cast<double>(strides[axis]) == count);
    reach += static_cast<double>(view.shape[axis] - 1) * static_cast<double>(strides[axis]);
    count *= static_cast<double>(view.shape[axis]);
  }
  if (count == 0) return {{view.type, view.shape}};
  if (count > INT32_MAX || reach * static_cast<double>(width) > static_cast<double>(view.bytes.size()))
    refuse_damaged(name);
  const int64_t elements = element_count(view.shape);
  if (is_dense) return {{view.type, view.shape, view.bytes.first(elements * width)}, std::move(owner)};
  check_repeats(count, reach, name);

  const auto copy = std::make_shared<std::vector<std::byte>>(elements * width);
  for (int64_t index = 0; index < elements; ++index) {
    int64_t place = 0, rest = index;
    for (size_t axis = strides.size(); axis-- > 0; rest /= view.shape[axis])
      place += rest % view.shape[axis] * strides[axis];
    std::memcpy(&(*copy)[index * width], &view.bytes[place * width], width);
  }
  return {{view.type, view.shape, *copy}, copy};
}

bool is_archive(const Path& path) {
  if (!std::filesystem::is_regular_file(path)) return false;
  if (path.extension() == ".pt2") return true;
  const MappedFile file(path);
  if (!as_text(file.bytes()).starts_with("PK\3\4")) return false;
  return std::ranges::any_of(zip_members(file.bytes(), path.string()), [](const auto& member) {
    return member.first == kOldProgram || member.first.ends_with(kFormatMark);
  });
}

ElementType element_type_numbered(const Json& number) {
  using enum ElementType;
  constexpr std::pair<int, ElementType> kTypes[] = {
      {1, kU8},  {2, kI8},  {3, kI16},   {4, kI32},   {5, kI64},          {6, kF16},
      {7, kF32}, {8, kF64}, {12, kBool}, {13, kBF16}, {kComplex64, kF32}, {kComplex128, kF64}};
  for (const auto& [its_number, type] : kTypes) {
    if (number == Json(its_number)) return type;
  }
  refuse(
      "has a tensor of 8-bit reals, 32-bit complex numbers or wide unsigned integers (type {}). Use another "
      "dtype",
      number.dump());
}

Archive::Archive(const Path& path)
    : file_(std::make_shared<const MappedFile>(path)), members_(members_of(*file_)) {
  if (members_.contains(kOldProgram)) {
    read_program(kOldProgram);
    find_pickled("serialized_state_dict.pt");
    find_pickled("serialized_constants.pt");
    examples_ = "serialized_example_inputs.pt";
    return;
  }
  if (!members_.contains(kFormatMark))
    refuse("was not written by torch.export.save. Save the program with that");
  if (const std::string_view version = trim(as_text(member("archive_version"))); version != kArchiveVersion)
    refuse_version(str("archive version {:.20}", version));
  if (members_.contains("byteorder") && as_text(member("byteorder")) != "little")
    refuse("was saved on a big-endian machine. Save it on a little-endian one");

  std::vector<std::string> programs;
  for (const auto& [name, contents] : members_) {
    if (name.starts_with("models/") && name.ends_with(".json"))
      programs.push_back(Path(name).stem().string());
  }
  if (programs.size() != 1) {
    refuse("expected one exported program, found {}. Save one with torch.export.save, not with AOTInductor",
           programs.size());
  }
  read_program(str("models/{}.json", programs[0]));
  examples_ = str("data/sample_inputs/{}.pt", programs[0]);
  for (const char* kind : {"weights", "constants"}) {
    const std::string folder = str("data/{}/", kind), pickle = folder + programs[0] + ".pt";
    if (members_.contains(pickle)) {
      find_pickled(pickle);
    } else {
      find_raw(folder, str("{}{}_{}_config.json", folder, programs[0], kind));
    }
  }
}

Bytes Archive::member(const std::string& name) const {
  const auto found = members_.find(name);
  if (found == members_.end()) refuse("lacks its member {:.80}. Save the program again", name);
  return found->second;
}

void Archive::read_program(const std::string& name) {
  program_ = Json::parse(as_text(member(name)), name);
  const Json& version = program_["schema_version"];
  if (version["major"] == Json(kSchemaMajor)) return;
  const Json& torch = program_["torch_version"];
  refuse_version(str("schema version {:.20}{}", (version.is_object() ? version["major"] : version).dump(),
                     torch.is_string() ? str(" (from PyTorch {:.20})", torch.as_string("a version")) : ""));
}

void Archive::find_pickled(const std::string& name) {
  for (const TensorRecord& record : state_dict_records(file_, member(name))) pickled_[record.name] = record;
}

void Archive::find_raw(const std::string& folder, const std::string& index) {
  const Json contents = Json::parse(as_text(member(index)), index);
  for (const auto& [name, entry] : contents["config"].as_object(index)) {
    raw_[name] = {folder, entry};
    if (entry["use_pickle"] != Json(true) || entry["tensor_meta"].is_null()) continue;
    const Bytes saved = member(folder + entry["path_name"].as_string("a tensor's path"));
    for (const TensorRecord& record : nested_tensor_records(file_, saved))
      pickled_[name + record.name] = record;
  }
}

StoredTensor Archive::located(const TensorRecord& record) const {
  const std::optional<ElementType> type = element_type_named(record.type);
  if (!type || !record.size) refuse_damaged(record.name);
  const TensorView view{*type, record.shape, file_->bytes().subspan(record.offset, *record.size)};
  return as_reals(record.strides.empty() ? StoredTensor{view, file_}
                                         : in_row_order(view, record.strides, file_, record.name));
}

std::vector<StoredTensor> Archive::examples() const {
  std::vector<StoredTensor> tensors;
  if (!members_.contains(examples_)) return tensors;
  try {
    for (const TensorRecord& record : nested_tensor_records(file_, member(examples_)))
      tensors.push_back(located(record));
  } catch (const InputError&) {
    return {};  // they may be any objects of Python's, and the model runs without them
  }
  return tensors;
}

StoredTensor Archive::tensor(const std::string& name) const {
  if (const auto found = pickled_.find(name); found != pickled_.end()) return located(found->second);
  const auto found = raw_.find(name);
  if (found == raw_.end()) refuse_damaged(name);
  const auto& [folder, entry] = found->second;
  if (entry["use_pickle"] == Json(true)) {
    refuse(
        "{:.80} is a tensor subclass that the archive does not take apart. Export the plain model, and use "
        "--quant",
        name);
  }
  const Json& meta = entry["tensor_meta"];
  if (meta["dtype"] == Json(kComplex128)) refuse("{:.80} is complex128. Make it complex64", name);
  const ElementType type =
      meta["dtype"] == Json(kComplex64) ? ElementType::kC64 : element_type_numbered(meta["dtype"]);
  const Bytes storage = member(folder + entry["path_name"].as_string("a tensor's path"));
  const int64_t first = meta["storage_offset"]["as_int"].as_int("a tensor's offset");
  if (first < 0 || first > std::ssize(storage) / bytes_of(type)) refuse_damaged(name);
  return as_reals(in_row_order({type, integers_in(meta["sizes"]), storage.subspan(first * bytes_of(type))},
                               integers_in(meta["strides"]), file_, name));
}

}  // namespace ingot::pt2
