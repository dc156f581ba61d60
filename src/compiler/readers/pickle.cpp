#include "compiler/readers/pickle.h"

#include <deque>

#include "compiler/readers/archives.h"
#include "compiler/readers/byte_cursor.h"

namespace ingot {
namespace {

// Real state dicts need about 30 for each tensor.
constexpr size_t kMostObjects = 4'000'000;

constexpr std::string_view kOrderedDict = "collections.OrderedDict";
constexpr std::string_view kRebuildTensor = "torch._utils._rebuild_tensor_v2";
constexpr std::string_view kRebuildParameter = "torch._utils._rebuild_parameter";

struct StorageType {
  std::string_view name, type;
  uint64_t bytes;
};
constexpr StorageType kStorageTypes[] = {
    {"torch.FloatStorage", "F32", 4},  {"torch.HalfStorage", "F16", 2}, {"torch.BFloat16Storage", "BF16", 2},
    {"torch.DoubleStorage", "F64", 8}, {"torch.LongStorage", "I64", 8}, {"torch.IntStorage", "I32", 4},
    {"torch.ByteStorage", "U8", 1},    {"torch.BoolStorage", "BOOL", 1}};

struct Object {
  enum Kind : uint8_t { kOther, kInteger, kText, kName, kTuple, kDict, kTensor };
  Kind kind = kOther;
  int64_t integer = 0;
  std::string_view text;
  std::vector<Object*> items;  // a dict's keys and values in turn; a tensor's are those of _rebuild_tensor_v2
};

// The opcodes of protocol 2, which torch.save uses, that a state dict can hold.
class Unpickler {
 public:
  Unpickler(Bytes pickle, std::string_view origin) : in_(pickle, origin), origin_(origin) {}

  const Object& load() {
    for (auto code = static_cast<uint8_t>(in_.number(1)); code != '.';
         code = static_cast<uint8_t>(in_.number(1)))
      step(code);
    return *pop();
  }

 private:
  void step(uint8_t code) {
    switch (code) {
      case 0x80: in_.take(1); break;  // the protocol's number
      case '(': marks_.push_back(stack_.size()); break;
      case 'N':
      case 0x88:
      case 0x89:
      case ']': push({}); break;  // None, True, False, and lists, which hold nothing of use
      case 'G': in_.take(8), push({}); break;
      case 'K': push_integer(in_.number(1)); break;
      case 'M': push_integer(in_.number(2)); break;
      case 'J': push_integer(static_cast<int32_t>(in_.number(4))); break;
      case 0x8a: push_integer(in_.number(std::min<uint64_t>(in_.number(1), 8))); break;
      case 'X': push({.kind = Object::kText, .text = in_.text(in_.number(4))}); break;
      case 'c': push_name(); break;
      case ')': push({.kind = Object::kTuple}); break;
      case 0x85:
      case 0x86:
      case 0x87: push({.kind = Object::kTuple, .items = pop_last(code - 0x84)}); break;
      case 't': push({.kind = Object::kTuple, .items = pop_to_mark()}); break;
      case '}': push({.kind = Object::kDict}); break;
      case 's': add_items(pop_last(2)); break;
      case 'u': add_items(pop_to_mark()); break;
      case 'e': pop_to_mark(); break;
      case 'a':
      case 'b': pop(); break;  // a list's item, or a dict's attributes
      case 'q': remember(in_.number(1)); break;
      case 'r': remember(in_.number(4)); break;
      case 'h': recall(in_.number(1)); break;
      case 'j': recall(in_.number(4)); break;
      case 'Q': break;  // a storage stays the tuple that names it
      case 'R': construct(pop_last(2)); break;
      default:
        refuse("{}: its pickle has the opcode 0x{:02x}, which no state dict needs. Save only the weights",
               origin_, code);
    }
    if (objects_.size() + stack_.size() + marks_.size() + memo_.size() > kMostObjects) in_.refuse_damaged();
  }

  void push(Object object) { stack_.push_back(&objects_.emplace_back(std::move(object))); }
  void push_integer(uint64_t value) {
    push({.kind = Object::kInteger, .integer = static_cast<int64_t>(value)});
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
    Object* dict = top();
    if (dict->kind != Object::kDict || items.size() % 2 != 0) in_.refuse_damaged();
    dict->items.insert(dict->items.end(), items.begin(), items.end());
  }
  void remember(uint64_t key) { memo_[key] = top(); }
  void recall(uint64_t key) {
    if (!memo_.contains(key)) in_.refuse_damaged();
    stack_.push_back(memo_[key]);
  }

  void push_name() {
    std::string name(in_.line());
    name += "." + std::string(in_.line());
    std::vector<std::string_view> allowed = {kOrderedDict, kRebuildTensor, kRebuildParameter};
    for (const StorageType& storage : kStorageTypes) allowed.push_back(storage.name);
    const auto found = std::ranges::find(allowed, name);
    if (found == allowed.end()) {
      refuse(
          "{}: its pickle asks for {:.80}, and Ingot runs no code from a checkpoint. Use one that holds only "
          "weights",
          origin_, name);
    }
    push({.kind = Object::kName, .text = *found});
  }

  void construct(const std::vector<Object*>& call) {
    const std::vector<Object*>& arguments = call[1]->items;
    if (call[0]->text == kOrderedDict && arguments.empty()) {
      push({.kind = Object::kDict});
    } else if (call[0]->text == kRebuildTensor && arguments.size() >= 4) {
      push({.kind = Object::kTensor, .items = {arguments.begin(), arguments.begin() + 4}});
    } else if (call[0]->text == kRebuildParameter && !arguments.empty()) {
      stack_.push_back(arguments[0]);
    } else {
      in_.refuse_damaged();
    }
  }

  ByteCursor in_;
  std::string_view origin_;
  std::deque<Object> objects_;
  std::vector<Object*> stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, Object*> memo_;
};

// `folder` holds a member for each storage.
TensorRecord locate(const Object& tensor, std::string name, const Members& members, const std::string& folder,
                    const MappedFile& file) {
  constexpr size_t kMostDimensions = 8;
  const auto check = [&](bool holds) {
    if (!holds)
      refuse("{}: the tensor {:.80} is damaged. Download the file again", file.path().string(), name);
  };
  const auto &storage = tensor.items[0]->items, &sizes = tensor.items[2]->items,
             &strides = tensor.items[3]->items;
  check(storage.size() >= 3 && sizes.size() == strides.size() && sizes.size() <= kMostDimensions);
  const auto* type = std::ranges::find(kStorageTypes, storage[1]->text, &StorageType::name);
  const auto member = members.find(folder + std::string(storage[2]->text));
  check(type != std::end(kStorageTypes) && member != members.end());
  const uint64_t stored = member->second.size() / type->bytes, first = tensor.items[1]->integer;
  check(first <= stored);

  TensorRecord record{.type = std::string(type->type), .shape = Shape(sizes.size())};
  uint64_t count = 1;
  bool is_dense = true;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    const int64_t size = record.shape[axis] = sizes[axis]->integer;
    check(size >= 0 && size <= INT32_MAX);
    is_dense = is_dense && (size == 1 || strides[axis]->integer == static_cast<int64_t>(count));
    check(!is_dense || count == 0 || static_cast<uint64_t>(size) <= (stored - first) / count);
    count *= size;
  }
  check(!is_dense || count <= stored - first);
  if (!is_dense) record.type += " with strides";  // refused if a model reads it
  record.offset = (member->second.data() - file.bytes().data()) + first * type->bytes;
  record.name = std::move(name);
  return record;
}

}  // namespace

Tensors read_state_dict(const SharedFile& file, Bytes archive) {
  const std::string origin = file->path().string();
  const Members members = zip_members(archive, origin);
  const auto pickle =
      std::ranges::find_if(members, [](const auto& member) { return member.first.ends_with("/data.pkl"); });
  if (pickle == members.end())
    refuse("{}: holds no weights as torch.save writes them. Download it again", origin);
  const std::string folder = pickle->first.substr(0, pickle->first.rfind('.')) + "/";

  Unpickler unpickler(pickle->second, origin);
  const Object& dict = unpickler.load();
  Tensors tensors;
  for (size_t i = 0; dict.kind == Object::kDict && i < dict.items.size(); i += 2) {
    if (dict.items[i + 1]->kind != Object::kTensor) continue;
    const std::string name(dict.items[i]->text);
    tensors[name] = stored_tensor(file, locate(*dict.items[i + 1], name, members, folder, *file));
  }
  return tensors;
}

}  // namespace ingot
