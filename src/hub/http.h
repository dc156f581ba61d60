// HTTP GET through libcurl, and retries.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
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

inline bool is_success(int status) { return status == 200 || status == 206; }

struct Response {
  Url url;  // after any redirects
  int status = 0;
  Headers headers;                     // by lower-case name
  std::chrono::seconds retry_after{};  // how long a busy server asks to be left alone

  bool ok() const { return is_success(status); }
  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

// Takes the next piece of a body, and the status that it came with.
using BodySink = std::function<void(int, std::string_view)>;

// Keeps its connections open between requests.
class HttpClient {
 public:
  HttpClient();

  // Only the body of a successful response is read. An Authorization header follows no redirect to another
  // scheme, host or port, and no redirect may lead from HTTPS to HTTP.
  Response get(const Url& url, const Headers& headers, const BodySink& sink);

 private:
  Response get_once(const Url& url, const Headers& headers, const BodySink& sink);

  std::unique_ptr<void, void (*)(void*)> handle_;
};

// Paces the attempts at something that throws TransientError.
class Backoff {
 public:
  explicit Backoff(int attempts) : attempts_(attempts) {}

  // Sleeps twice as long as the last time, or as long as the server asks. Fails with the error's text once no
  // attempt is left.
  void wait_after(const TransientError& error);
  void reset() { failures_ = 0; }

 private:
  int attempts_;
  int failures_ = 0;
};

}  // namespace ingot::hub
