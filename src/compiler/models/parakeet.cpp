#include "compiler/models/models.h"

namespace ingot {

Json build_parakeet(nn::Builder& builder) {
  refuse("{}: this architecture is not supported yet", builder.checkpoint().config.origin());
}

}  // namespace ingot
