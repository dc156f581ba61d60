#include "hub/http.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
#include <httplib.h>

#include <csignal>
#include <exception>
#include <thread>

#include "base/error.h"
#include "base/file.h"
#include "base/strings.h"

namespace ingot::hub {
namespace {

constexpr std::chrono::seconds kConnectTimeout{15};
constexpr int64_t kDefaultReadTimeoutSeconds = 30;
constexpr std::chrono::milliseconds kFirstRetryDelay{250};
constexpr std::chrono::milliseconds kLongestRetryDelay{60'000};

// OpenSSL writes to its socket without MSG_NOSIGNAL, so a peer that hangs up would end the process.
class IgnoreBrokenPipes {
 public:
  IgnoreBrokenPipes() {
    struct sigaction ignore{};
    ignore.sa_handler = SIG_IGN;
    ::sigaction(SIGPIPE, &ignore, &previous_);
  }
  ~IgnoreBrokenPipes() { ::sigaction(SIGPIPE, &previous_, nullptr); }
  IgnoreBrokenPipes(const IgnoreBrokenPipes&) = delete;
  IgnoreBrokenPipes& operator=(const IgnoreBrokenPipes&) = delete;

 private:
  struct sigaction previous_{};
};

// The path compiled into OpenSSL is that of the machine that built it, so the system's is looked up here.
std::string system_certificates() {
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path;
  }
  fail(
      "this system has no CA certificates to check the hub's identity with. Install its ca-certificates "
      "package, or set SSL_CERT_FILE");
}

void trust_certificates(httplib::SSLClient& client) {
  const auto file = environment("SSL_CERT_FILE");
  const auto folder = environment("SSL_CERT_DIR");
  if (!file && !folder) {
    client.set_ca_cert_path(system_certificates());
    return;
  }
  client.set_ca_cert_path(file.value_or(""), folder.value_or(""));
  // Given both, cpp-httplib reads only the file.
  if (file && folder) SSL_CTX_load_verify_dir(static_cast<SSL_CTX*>(client.tls_context()), folder->c_str());
}

std::unique_ptr<httplib::ClientImpl> make_client(const Url& url, const std::optional<Url>& proxy) {
  std::unique_ptr<httplib::ClientImpl> client;
  if (url.secure) {
    auto secure = std::make_unique<httplib::SSLClient>(url.host, url.port);
    trust_certificates(*secure);
    // This runs once the tunnel stands. From then on the proxy's password would travel to the server.
    secure->set_session_verifier([self = secure.get()](httplib::tls::session_t) {
      self->set_proxy_basic_auth("", "");
      return httplib::SSLVerifierResponse::NoDecisionMade;
    });
    client = std::move(secure);
  } else {
    client = std::make_unique<httplib::ClientImpl>(url.host, url.port);
  }
  if (proxy) {
    client->set_proxy(proxy->host, proxy->port);
    client->set_proxy_basic_auth(proxy->user, proxy->password);
  }
  const auto timeout = parse_integer(environment("HF_HUB_DOWNLOAD_TIMEOUT").value_or(""));
  client->set_read_timeout(std::clamp<int64_t>(timeout.value_or(kDefaultReadTimeoutSeconds), 1, 86400));
  client->set_connection_timeout(kConnectTimeout);
  client->set_path_encode(false);
  client->set_decompress(false);
  return client;
}

[[noreturn]] void report(httplib::Error error, const Url& url, const std::optional<Url>& proxy) {
  const std::string peer = url.origin() + (proxy ? " through the proxy " + proxy->origin() : "");
  switch (error) {
    case httplib::Error::SSLLoadingCerts:
      refuse("the CA certificates in {} cannot be read. Set SSL_CERT_FILE to a PEM file",
             environment("SSL_CERT_FILE").value_or("the system's store"));
    case httplib::Error::SSLServerVerification:
    case httplib::Error::SSLServerHostnameVerification:
      fail(
          "the certificate of {} is not trusted ({}). If your network inspects HTTPS, set SSL_CERT_FILE to "
          "its CA certificate",
          peer, httplib::to_string(error));
    case httplib::Error::ProxyConnection:
      throw TransientError(str("cannot reach {}: the proxy is down or denies access", peer));
    case httplib::Error::Connection:
    case httplib::Error::ConnectionTimeout: throw TransientError(str("cannot connect to {}", peer));
    default: throw TransientError(str("the connection to {} broke ({})", peer, httplib::to_string(error)));
  }
}

}  // namespace

Response http_get(const Url& url, const Headers& headers, const BodySink& sink) {
  const IgnoreBrokenPipes guard;
  const std::optional<Url> proxy = proxy_for(url);
  httplib::Headers request_headers(headers.begin(), headers.end());
  request_headers.emplace("User-Agent", "ingot/" INGOT_VERSION);
  request_headers.emplace("Accept-Encoding", "identity");

  Response response{.url = url};
  const auto on_headers = [&](const httplib::Response& received) {
    response.status = received.status;
    for (const auto& [name, value] : received.headers) response.headers[lower_case(name)] = value;
    return response.ok();
  };
  std::exception_ptr sink_error;
  const auto on_body = [&](const char* data, size_t size) {
    try {
      sink(response, {data, size});
    } catch (...) {
      sink_error = std::current_exception();
    }
    return !sink_error;
  };
  const httplib::Result result =
      make_client(url, proxy)->Get(url.target, request_headers, on_headers, on_body);
  if (sink_error) std::rethrow_exception(sink_error);
  if (!result && (response.status == 0 || response.ok())) report(result.error(), url, proxy);
  if (response.status == 0) response.status = result->status;  // a response without a body skips on_headers
  return response;
}

void Backoff::wait_after(const TransientError& error) {
  if (failures_ + 1 >= attempts_) {
    fail("{}{}. Check the network, HF_ENDPOINT and the proxy settings, then try again", error.what(),
         attempts_ > 1 ? str(" (tried {} times)", attempts_) : "");
  }
  const auto delay =
      std::max<std::chrono::milliseconds>(kFirstRetryDelay * (1 << failures_++), error.retry_after());
  std::this_thread::sleep_for(std::min(delay, kLongestRetryDelay));
}

}  // namespace ingot::hub
