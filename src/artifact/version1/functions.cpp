// A dimension was a constant, or affine in one symbol.
#include "artifact/version1/migration.h"
#include "base/numeric.h"

namespace ingot::version1 {
namespace {

Dim formula_for(const schema::Dim& dim, const Function& function) {
  const bool is_bounded = dim.offset() >= -INT32_MAX && dim.offset() <= INT32_MAX && dim.factor() >= 0 &&
                          dim.factor() <= INT32_MAX && dim.divisor() >= 1;
  if (!is_bounded || dim.symbol() >= std::ssize(function.symbols))
    refuse("a value has an impossible dimension");
  if (dim.symbol() < 0) return dim.offset();
  return floor_divide(dim.factor() * function.symbol(dim.symbol()) + dim.offset(), dim.divisor());
}

}  // namespace

void migrate_functions(tables::Reader& reader, const schema::Header& stored, Header& header) {
  auto function = header.module.functions.begin();
  for (const schema::Function* old : *stored.functions()) {
    auto value = function->values.begin();
    for (const schema::Value* each : *old->values()) {
      if (each->dims() == nullptr) refuse("a value has no shape");
      const Bytes dims = tables::Reader::bytes_in(each->dims(), sizeof(schema::Dim));
      reader.count(dims.size());
      Sizes& shape = value++->type.shape;
      for (size_t at = 0; at < dims.size(); at += sizeof(schema::Dim))
        shape.push_back(formula_for(load<schema::Dim>(&dims[at]), *function));
    }
    ++function;
  }
}

}  // namespace ingot::version1
