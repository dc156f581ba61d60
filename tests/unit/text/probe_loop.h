#pragma once

#include <functional>
#include <iostream>

#include "base/error.h"
#include "base/json.h"

namespace ingot {

// Serves tests/python/support/text_probe.py: one JSON request a line in, one JSON answer a line out.
inline void answer_requests(const std::function<Json(const Json&)>& answer) {
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) {
    Json reply;
    try {
      reply.set("result", answer(Json::parse(line, "the request")));
    } catch (const InputError& error) {
      reply.set("refusal", error.what());
    }
    std::cout << reply.dump() << '\n' << std::flush;
  }
}

}  // namespace ingot
