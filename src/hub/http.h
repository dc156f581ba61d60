// HTTP GET with proxies, certificates and retries. cpp-httplib stays behind this header.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

#include "hub/url.h"

namespace ingot::hub {

// A failure that may pass: a lost connection, a busy server, damaged data.
class TransientError : public std::runtime_error {
 public:
  explicit TransientError(const std::string& text, std::chrono::seconds retry_after = {})
      : std::runtime_error(text), retry_after_(retry_after) {}
  std::chrono::seconds retry_after() const { return retry_after_; }

 private:
  std::chrono::seconds retry_after_;
};

using Headers = std::map<std::string, std::string>;

struct Response {
  Url url;
  int status = 0;
  Headers headers;  // by lower-case name

  bool ok() const { return status == 200 || status == 206; }
  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

// Takes the next piece of a response's body.
using BodySink = std::function<void(const Response&, std::string_view)>;

// One request, which follows no redirect. Only the body of a successful response is read.
Response http_get(const Url& url, const Headers& headers, const BodySink& sink);

// Paces the attempts at something that throws TransientError.
class Backoff {
 public:
  explicit Backoff(int attempts) : attempts_(attempts) {}

  // Sleeps, twice as long as the last time. Fails with the error's text once no attempt is left.
  void wait_after(const TransientError& error);
  void reset() { failures_ = 0; }

 private:
  int attempts_;
  int failures_ = 0;
};

}  // namespace ingot::hub
