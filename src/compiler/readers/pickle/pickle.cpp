#include "compiler/readers/pickle/pickle.h"

#include <deque>
#include <set>

#include "base/byte_cursor.h"
#include "compiler/readers/pickle/archives.h"

namespace ingot {
namespace {

using Records = std::vector<TensorRecord>;

// Real state dicts need about 30 for each tensor.
constexpr size_t kMostObjects = 4'000'000;

constexpr std::string_view kOrderedDict = "collections.OrderedDict";
constexpr std::string_view kRebuildTensor = "torch._utils._rebuild_tensor_v2";
constexpr std::string_view kRebuildParameter = "torch._utils._rebuild_parameter";

// The number that the older format starts with, as a pickle.
constexpr std::string_view kOldMark = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

struct StorageType {
  std::string_view name, type;
  uint64_t bytes;
};
constexpr StorageType kStorageTypes[] = {
    {"torch.FloatStorage", "F32", 4},       {"torch.HalfStorage", "F16", 2},
    {"torch.BFloat16Storage", "BF16", 2},   {"torch.DoubleStorage", "F64", 8},
    {"torch.LongStorage", "I64", 8},        {"torch.IntStorage", "I32", 4},
    {"torch.ByteStorage", "U8", 1},         {"torch.BoolStorage", "BOOL", 1},
    {"torch.CharStorage", "I8", 1},         {"torch.ShortStorage", "I16", 2},
    {"torch.ComplexFloatStorage", "C64", 8}};

struct Object {
  enum Kind : uint8_t { kOther, kInteger, kText, kName, kTuple, kList, kDict, kTensor };
  Kind kind = kOther;
  int64_t integer = 0;
  std::string_view text;
  std::vector<Object*> items;  // a dict's keys and values in turn; a tensor's are those of _rebuild_tensor_v2
};

// The opcodes of protocols 2 to 4 that a state dict can hold.
class Unpickler {
 public:
  // If it `takes_objects`, one of any class becomes a list of what it would be made from.
  Unpickler(ByteCursor& in, std::string_view origin, bool takes_objects = false)
      : in_(in), origin_(origin), takes_objects_(takes_objects) {}

  // Reads the next pickle.
  const Object& load() {
    memo_.clear();
    for (auto code = static_cast<uint8_t>(in_.number(1)); code != '.';
         code = static_cast<uint8_t>(in_.number(1)))
      step(code);
    return *pop();
  }

  const std::vector<const Object*>& storages() const { return storages_; }

 private:
  using Name = std::pair<std::string_view, std::string_view>;  // a module, and something in it

  void step(uint8_t code) {
    switch (code) {
      case 0x80: in_.take(1); break;  // the protocol's number
      case 0x95: in_.take(8); break;  // a frame's length
      case '(': marks_.push_back(stack_.size()); break;
      case 'N':
      case 0x88:
      case 0x89: push({}); break;  // None, True and False, which hold nothing of use
      case ']': push({.kind = Object::kList}); break;
      case 'G': in_.take(8), push({}); break;
      case 'K': push_integer(in_.number(1)); break;
      case 'M': push_integer(in_.number(2)); break;
      case 'J': push_integer(static_cast<int32_t>(in_.number(4))); break;
      case 0x8a: push_long(in_.take(in_.number(1))); break;
      case 'X': push({.kind = Object::kText, .text = in_.text(in_.number(4))}); break;
      case 'U':
      case 0x8c: push({.kind = Object::kText, .text = in_.text(in_.number(1))}); break;
      case 'c': push_name({in_.line(), in_.line()}); break;
      case 0x93: push_name(pop_name()); break;
      case ')': push({.kind = Object::kTuple}); break;
      case 0x85:
      case 0x86:
      case 0x87: push({.kind = Object::kTuple, .items = pop_last(code - 0x84)}); break;
      case 't': push({.kind = Object::kTuple, .items = pop_to_mark()}); break;
      case '}': push({.kind = Object::kDict}); break;
      case 's': add_items(pop_last(2)); break;
      case 'u': add_items(pop_to_mark()); break;
      case 'e': add_items(pop_to_mark()); break;
      case 'a': add_items(pop_last(1)); break;
      case 'b': set_attributes(pop()); break;
      case 0x81:
      case 'R': construct(pop_last(2)); break;
      case 0x94: remember(memo_.size()); break;
      case 'q': remember(in_.number(1)); break;
      case 'r': remember(in_.number(4)); break;
      case 'h': recall(in_.number(1)); break;
      case 'j': recall(in_.number(4)); break;
      case 'Q': storages_.push_back(top()); break;  // a storage stays the tuple that names it
      default:
        refuse("{}: its pickle has the opcode 0x{:02x}, which no state dict needs. Save only the weights",
               origin_, code);
    }
    if (objects_.size() + stack_.size() + marks_.size() + memo_.size() + storages_.size() > kMostObjects)
      refuse("{}: its pickle has over {} objects. Save only the weights", origin_, kMostObjects);
  }

  void push(Object object) { stack_.push_back(&objects_.emplace_back(std::move(object))); }
  void push_integer(uint64_t value) {
    push({.kind = Object::kInteger, .integer = static_cast<int64_t>(value)});
  }
  void push_long(Bytes digits) {
    push_integer(ByteCursor(digits, origin_).number(std::min<size_t>(digits.size(), 8)));
  }
  Name pop_name() {
    const std::vector<Object*> parts = pop_last(2);
    return {parts[0]->text, parts[1]->text};
  }
  Object* pop() { return pop_last(1)[0]; }
  Object* top() { return stack_.emplace_back(pop()); }

  std::vector<Object*> pop_last(size_t count) {
    if (count > stack_.size()) in_.refuse_damaged();
    std::vector<Object*> items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }
  std::vector<Object*> pop_to_mark() {
    if (marks_.empty()) in_.refuse_damaged();
    const size_t mark = marks_.back();
    marks_.pop_back();
    return pop_last(stack_.size() - mark);
  }
  void add_items(const std::vector<Object*>& items) {
    Object* into = top();
    if (into->kind != Object::kList && (into->kind != Object::kDict || items.size() % 2 != 0))
      in_.refuse_damaged();
    into->items.insert(into->items.end(), items.begin(), items.end());
  }
  // Those of a dict are of no use.
  void set_attributes(Object* attributes) {
    if (takes_objects_ && top()->kind == Object::kList) top()->items.push_back(attributes);
  }
  void remember(uint64_t key) { memo_[key] = top(); }
  void recall(uint64_t key) {
    if (!memo_.contains(key)) in_.refuse_damaged();
    stack_.push_back(memo_[key]);
  }

  void push_name(Name parts) {
    const std::string name = str("{}.{}", parts.first, parts.second);
    std::vector<std::string_view> allowed = {kOrderedDict, kRebuildTensor, kRebuildParameter};
    for (const StorageType& storage : kStorageTypes) allowed.push_back(storage.name);
    const auto found = std::ranges::find(allowed, name);
    if (found == allowed.end()) {
      if (takes_objects_) return push({});
      refuse(
          "{}: its pickle asks for {:.80}, and Ingot runs no code from a checkpoint. Use one that holds only "
          "weights",
          origin_, name);
    }
    push({.kind = Object::kName, .text = *found});
  }

  void construct(const std::vector<Object*>& call) {
    const std::vector<Object*>& arguments = call[1]->items;
    if (call[0]->text == kOrderedDict && (arguments.empty() || arguments[0]->items.empty())) {
      push({.kind = Object::kDict});
    } else if (call[0]->text == kRebuildTensor && arguments.size() >= 4) {
      push({.kind = Object::kTensor, .items = {arguments.begin(), arguments.begin() + 4}});
    } else if (call[0]->text == kRebuildParameter && !arguments.empty()) {
      stack_.push_back(arguments[0]);
    } else if (takes_objects_ && arguments.size() == 4 && arguments[0]->text == kRebuildTensor) {
      construct({arguments[0], arguments[2]});  // a tensor with attributes, as dynamic sizes leave them
    } else if (takes_objects_) {
      push({.kind = Object::kList, .items = arguments});
    } else {
      in_.refuse_damaged();
    }
  }

  ByteCursor& in_;
  std::string_view origin_;
  bool takes_objects_;
  std::deque<Object> objects_;
  std::vector<Object*> stack_;
  std::vector<const Object*> storages_;
  std::vector<size_t> marks_;
  std::map<uint64_t, Object*> memo_;
};

// Null for a tuple that names no storage.
const StorageType* type_of(const Object& storage) {
  if (storage.items.size() < 3) return nullptr;
  const auto* type = std::ranges::find(kStorageTypes, storage.items[1]->text, &StorageType::name);
  return type == std::end(kStorageTypes) ? nullptr : type;
}

TensorRecord locate(const Object& tensor, std::string name, const Members& storages, const MappedFile& file) {
  constexpr size_t kMostDimensions = 8;
  constexpr size_t kLongestName = 1024;  // a pickle can use one text many times
  const auto check = [&](bool holds) {
    if (!holds)
      refuse("{}: the tensor {:.80} is damaged. Download the file again", file.path().string(), name);
  };
  const auto &sizes = tensor.items[2]->items, &strides = tensor.items[3]->items;
  const StorageType* type = type_of(*tensor.items[0]);
  check(name.size() <= kLongestName && type != nullptr && sizes.size() == strides.size() &&
        sizes.size() <= kMostDimensions);
  const auto storage = storages.find(tensor.items[0]->items[2]->text);
  check(storage != storages.end());
  const uint64_t stored = storage->second.size() / type->bytes, first = tensor.items[1]->integer;

  TensorRecord record{
      .type = std::string(type->type), .shape = Shape(sizes.size()), .strides = Shape(sizes.size())};
  uint64_t reach = 1;  // from the first element to the last
  double elements = 1;
  bool is_dense = true, is_empty = false;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    const uint64_t size = record.shape[axis] = sizes[axis]->integer;
    const uint64_t stride = record.strides[axis] = strides[axis]->integer;
    is_empty |= size == 0;
    check(size <= INT32_MAX);
    if (size <= 1 || is_empty) continue;
    check(stride <= stored / (size - 1));
    is_dense = is_dense && stride == reach;
    reach += (size - 1) * stride;
    elements *= static_cast<double>(size);
  }
  if (is_empty) reach = 0;
  if (!is_empty) check_repeats(elements, static_cast<double>(reach), name);
  check(first <= stored && reach <= stored - first);
  if (is_dense || is_empty) record.strides.clear();
  record.offset = (storage->second.data() - file.bytes().data()) + first * type->bytes;
  record.size = reach * type->bytes;
  record.name = std::move(name);
  return record;
}

// A training checkpoint keeps the weights under a key, beside the optimizer's state.
const Object* nested_weights(const Object& dict) {
  for (size_t i = 0; dict.kind == Object::kDict && i < dict.items.size(); i += 2) {
    const std::string_view key = dict.items[i]->text;
    if ((key == "model" || key == "state_dict" || key == "model_state_dict" || key == "module") &&
        dict.items[i + 1]->kind == Object::kDict)
      return dict.items[i + 1];
  }
  return nullptr;
}

Records records_of(const Object& saved, const Members& storages, const SharedFile& file) {
  const Object* nested = nested_weights(saved);
  const Object& dict = nested != nullptr ? *nested : saved;
  Records records;
  for (size_t i = 0; dict.kind == Object::kDict && i < dict.items.size(); i += 2) {
    if (dict.items[i + 1]->kind != Object::kTensor) continue;
    records.push_back(locate(*dict.items[i + 1], std::string(dict.items[i]->text), storages, *file));
  }
  return records;
}

// Objects may hold themselves, or each other many times over.
Records records_within(const Object& saved, const Members& storages, const MappedFile& file) {
  constexpr size_t kLongestName = 256;
  Records records;
  std::set<const Object*> seen;
  for (std::vector<std::pair<const Object*, std::string>> waiting = {{&saved, ""}}; !waiting.empty();) {
    const auto [object, name] = std::move(waiting.back());
    waiting.pop_back();
    if (object->kind == Object::kTensor) records.push_back(locate(*object, name, storages, file));
    if (object->kind == Object::kTensor || name.size() > kLongestName || !seen.insert(object).second)
      continue;
    for (size_t index = object->items.size(); index-- > 0;) {
      const bool has_key = object->kind == Object::kDict && index % 2 == 1;
      waiting.emplace_back(object->items[index],
                           has_key ? str("{}.{:.80}", name, object->items[index - 1]->text) : name);
    }
  }
  return records;
}

Records read_zipped(const SharedFile& file, Bytes archive, const std::string& origin,
                    bool takes_objects = false) {
  const Members members = zip_members(archive, origin);
  const auto pickle =
      std::ranges::find_if(members, [](const auto& member) { return member.first.ends_with("/data.pkl"); });
  if (pickle == members.end()) return {};
  const std::string folder = pickle->first.substr(0, pickle->first.rfind('.')) + "/";
  Members storages;
  for (const auto& [name, contents] : members) {
    if (name.starts_with(folder)) storages[name.substr(folder.size())] = contents;
  }
  ByteCursor in(pickle->second, origin);
  Unpickler unpickler(in, origin, takes_objects);
  return takes_objects ? records_within(unpickler.load(), storages, *file)
                       : records_of(unpickler.load(), storages, file);
}

// Three pickles describe the format and the machine. The weights and a list of their storages follow, and
// then each storage after its length.
Records read_unzipped(const SharedFile& file, Bytes saved, const std::string& origin) {
  ByteCursor in(saved, origin);
  Unpickler unpickler(in, origin);
  for (int skipped = 0; skipped < 3; ++skipped) unpickler.load();
  const Object& dict = unpickler.load();
  std::map<std::string_view, uint64_t> element_bytes;
  for (const Object* storage : unpickler.storages()) {
    if (const StorageType* type = type_of(*storage)) element_bytes[storage->items[2]->text] = type->bytes;
  }
  Members storages;
  for (const Object* key : unpickler.load().items) {
    const uint64_t count = in.number(8);
    if (!element_bytes.contains(key->text) || count > saved.size()) in.refuse_damaged();
    storages[std::string(key->text)] = in.take(count * element_bytes[key->text]);
  }
  return records_of(dict, storages, file);
}

bool is_zip(Bytes contents) { return as_text(contents).starts_with("PK\3\4"); }

}  // namespace

bool is_state_dict(Bytes contents) {
  return is_zip(contents) || as_text(contents).substr(0, 32).find(kOldMark) != std::string_view::npos;
}

std::vector<TensorRecord> state_dict_records(const SharedFile& file, Bytes saved) {
  if (!is_state_dict(saved)) return {};
  const std::string origin = file->path().string();
  return is_zip(saved) ? read_zipped(file, saved, origin) : read_unzipped(file, saved, origin);
}

std::vector<TensorRecord> nested_tensor_records(const SharedFile& file, Bytes saved) {
  return is_zip(saved) ? read_zipped(file, saved, file->path().string(), true) : Records{};
}

Tensors read_state_dict(const SharedFile& file, Bytes saved) {
  Tensors tensors;
  for (const TensorRecord& record : state_dict_records(file, saved))
    tensors[record.name] = stored_tensor(file, record);
  if (tensors.empty())
    refuse("{}: holds no weights as torch.save writes them. Download it again", file->path().string());
  return tensors;
}

}  // namespace ingot
