#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "hub/http.h"
#include "hub/listing.h"
#include "hub/name.h"

namespace ingot::hub {

inline constexpr int kAttempts = 5;

// The hub's view of one repository, at HF_ENDPOINT and with the user's token. If the hub rejects that, a
// public repository is read without it.
class Api {
 public:
  explicit Api(Name name);

  // The commit that the name's revision stands for.
  std::string resolve_revision(int attempts);
  Listing list_files(const std::string& commit);

  // One attempt at the bytes of `file` from `offset` on. `sink` gets each piece with its offset, which starts
  // at 0 if the server cannot resume.
  void read(const std::string& commit, const RemoteFile& file, uint64_t offset,
            const std::function<void(uint64_t, std::string_view)>& sink);

 private:
  struct Page {
    Json content;
    std::optional<Url> next;
  };

  Url address(const std::string& path) const;
  Page get_page(const Url& url, int attempts);
  Response get(const Url& url, const Headers& headers, const BodySink& sink);
  [[noreturn]] void report(const Response& response) const;
  [[noreturn]] void refuse_gated() const;
  [[noreturn]] void refuse_token() const;

  Name name_;
  Url endpoint_;
  HttpClient client_;
  std::string token_;
  // What the hub said as it rejected the token. No later request has the token.
  std::optional<std::string> rejection_;
};

}  // namespace ingot::hub
