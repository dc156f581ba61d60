#include "server/http.h"

// As in hub/http.cpp, since the two share the library's classes.
#define CPPHTTPLIB_OPENSSL_SUPPORT
#include <httplib.h>

#include <future>

#include "base/strings.h"
#include "server/api_error.h"

namespace ingot::server {
namespace {

// Paths meet a regular expression, which takes stack for each character.
constexpr size_t kLongestPath = 512;
constexpr size_t kMostFormFields = 64;
constexpr size_t kRequestsPerConnection = 10000;

// An answer holds its thread for as long as it streams, so no connection may wait for a pool's.
class ThreadPerConnection : public httplib::TaskQueue {
 public:
  explicit ThreadPerConnection(int64_t most) : most_(most) {}

  bool enqueue(std::function<void()> serve) override {
    const std::lock_guard lock(mutex_);
    if (open_ == most_) return false;
    try {
      std::thread([this, serve = std::move(serve)] {
        serve();
        const std::lock_guard ending(mutex_);
        if (--open_ == 0) none_open_.notify_all();
      }).detach();
    } catch (const std::system_error&) {
      return false;
    }
    ++open_;
    return true;
  }

  void shutdown() override {
    std::unique_lock lock(mutex_);
    none_open_.wait(lock, [&] { return open_ == 0; });
  }

 private:
  int64_t most_;
  std::mutex mutex_;
  std::condition_variable none_open_;
  int64_t open_ = 0;
};

HttpRequest head_of(const httplib::Request& from) {
  HttpRequest request{.method = from.method, .path = from.path, .is_client_gone = from.is_connection_closed};
  for (const auto& [name, value] : from.headers)
    request.headers[httplib::detail::case_ignore::to_lower(name)] = value;
  return request;
}

void deliver(HttpResponse from, httplib::Response& to) {
  to.status = from.status;
  for (const auto& [name, value] : from.headers) to.set_header(name, value);
  if (!from.stream) {
    if (!from.body.empty()) to.set_content(std::move(from.body), from.content_type);
    return;
  }
  to.set_chunked_content_provider(
      from.content_type, [stream = std::move(from.stream)](size_t /*offset*/, httplib::DataSink& sink) {
        try {
          stream([&](std::string_view bytes) {
            if (!bytes.empty() && !sink.write(bytes.data(), bytes.size())) throw ClientGone();
          });
        } catch (const std::exception&) {
          return false;  // the connection breaks, so that the body cannot pass for whole
        }
        sink.done();
        return true;
      });
}

}  // namespace

struct HttpServer::Impl {
  ApiError too_large() const {
    return {413,
            str("the request is larger than the limit of {}. Send less, or start the server with a higher "
                "--max-body",
                human_bytes(options.max_body_bytes)),
            "request_too_large"};
  }

  void answer_post(const httplib::Request& from, httplib::Response& to,
                   const httplib::ContentReader& reader) const {
    const auto read_with = [&](const auto&... receivers) {
      if (std::cmp_greater(from.get_header_value_u64("Content-Length"), options.max_body_bytes))
        throw too_large();
      if (reader(receivers...)) return;
      if (to.status == 413) throw too_large();
      throw ApiError(400,
                     str("the request's body is malformed, or stalled for {} s", options.timeout.count()));
    };
    HttpRequest request = head_of(from);
    request.read_text = [&] {
      if (from.is_multipart_form_data()) throw ApiError(400, "expected a JSON body, found a form");
      std::string text;
      read_with([&](const char* bytes, size_t size) {
        text.append(bytes, size);
        return true;
      });
      return text;
    };
    request.read_form = [&] {
      if (!from.is_multipart_form_data()) throw ApiError(400, "expected a multipart/form-data body");
      Fields fields;
      read_with(
          [&](const httplib::FormData& part) {
            fields.emplace_back(part.name, "");
            return fields.size() <= kMostFormFields;
          },
          [&](const char* bytes, size_t size) {
            fields.back().second.append(bytes, size);
            return true;
          });
      return fields;
    };
    deliver(handler(request), to);
  }

  void route() {
    using Verdict = httplib::Server::HandlerResponse;
    server.set_pre_routing_handler([this](const httplib::Request& from, httplib::Response& to) {
      if (from.path.size() > kLongestPath) {
        to.status = 414;
      } else if (from.method == "POST") {
        return Verdict::Unhandled;
      } else {
        deliver(handler(head_of(from)), to);
      }
      return Verdict::Handled;
    });
    server.Post(".*", [this](const httplib::Request& from, httplib::Response& to,
                             const httplib::ContentReader& reader) { answer_post(from, to, reader); });
    // For what the library refuses by itself.
    server.set_error_handler([this](const httplib::Request& /*from*/, httplib::Response& to) {
      if (!to.body.empty()) return Verdict::Unhandled;
      const ApiError error =
          to.status == 413 ? too_large() : ApiError(to.status, httplib::status_message(to.status));
      to.set_content(error.body(), "application/json");
      return Verdict::Handled;
    });
  }

  void bind() {
    socket_t listener = INVALID_SOCKET;
    // The library's default would let a second server take the same port, and half of its requests.
    server.set_socket_options([&listener](socket_t socket) {
      listener = socket;
      httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    });
    if (options.port == 0) {
      options.port = std::max(server.bind_to_any_port(options.host), 0);
      if (options.port == 0)
        refuse("cannot listen on {}. Give --host an address of this machine", options.host);
    } else if (!server.bind_to_port(options.host, options.port)) {
      refuse("cannot listen on port {} of {}. Another program may have it: choose another --port or --host",
             options.port, options.host);
    }
    server.set_socket_options(nullptr);
    // With the library's backlog of five, clients that come together would each wait a second.
    ::listen(listener, SOMAXCONN);
  }

  HttpOptions options;
  Handler handler;
  httplib::Server server;
  std::future<bool> listening;
};

HttpServer::HttpServer(const HttpOptions& options) : impl_(std::make_unique<Impl>()) {
  impl_->options = options;
  httplib::Server& server = impl_->server;
  server.new_task_queue = [most = options.max_connections] { return new ThreadPerConnection(most); };
  server.set_tcp_nodelay(true)
      .set_payload_max_length(options.max_body_bytes)
      .set_read_timeout(options.timeout)
      .set_write_timeout(options.timeout)
      .set_keep_alive_timeout(options.timeout)
      .set_keep_alive_max_count(kRequestsPerConnection);
  impl_->route();
  impl_->bind();
}

HttpServer::~HttpServer() { impl_->server.stop(); }

int HttpServer::port() const { return impl_->options.port; }

void HttpServer::start(Handler handler) {
  impl_->handler = std::move(handler);
  impl_->listening = std::async(std::launch::async, [this] { return impl_->server.listen_after_bind(); });
  impl_->server.wait_until_ready();
}

bool HttpServer::stop(std::chrono::seconds patience) {
  impl_->server.stop();
  return impl_->listening.wait_for(patience) == std::future_status::ready;
}

}  // namespace ingot::server
