#include "hub/http.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <thread>

#include "base/notice.h"
#include "base/strings.h"
#include "hub/libraries.h"
#include "os/network.h"

namespace ingot::hub {
namespace {

using std::chrono::seconds;
using CurlNumber = long;  // NOLINT(google-runtime-int): libcurl's own type

constexpr int kMostRedirects = 10;
constexpr CurlNumber kConnectSeconds = 15;
constexpr CurlNumber kUsualSilentSeconds = 30;
constexpr CurlNumber kReceiveBytes = 256 << 10;
constexpr size_t kMostUnwantedBytes = 64 << 10;
constexpr std::chrono::milliseconds kFirstRetryDelay{250};
constexpr seconds kShortestNoticedDelay{2};
// The hub counts requests in windows of five minutes.
constexpr seconds kLongestRetryDelay{600};

template <typename Value>
void set_option(CURL* handle, CURLoption option, Value value) {
  static_assert(std::is_pointer_v<Value> || std::is_same_v<Value, CurlNumber>);
  if (const CURLcode code = curl().setopt(handle, option, value); code != CURLE_OK)
    fail("libcurl refuses a setting: {}. Install version 7.85 or later", curl().strerror(code));
}

template <typename Value>
Value info_of(CURL* handle, CURLINFO what) {
  Value value{};
  curl().getinfo(handle, what, &value);
  return value;
}

// libcurl reads neither variable, and its own default is a path on the machine that built it.
void choose_certificates(CURL* handle) {
  std::optional<std::string> file = environment("SSL_CERT_FILE");
  const std::optional<std::string> folder = environment("SSL_CERT_DIR");
  // Windows' TLS takes no folder. conda names one there all the same, beside a file.
  const bool has_folder =
      folder && curl().setopt(handle, CURLOPT_CAPATH, folder->c_str()) != CURLE_NOT_BUILT_IN;
  if (has_folder) set_option(handle, CURLOPT_PROXY_CAPATH, folder->c_str());
  const bool trusts_system = !file && !has_folder;
  if (trusts_system) {
    if (static std::atomic_flag has_told; folder && !has_told.test_and_set())
      notice(
          "SSL_CERT_DIR cannot be used here, so the system's certificates are trusted. Set SSL_CERT_FILE to "
          "choose others.");
    if (const auto system = os::system_certificates()) file = system->string();
  }
  // Windows would refuse a private authority that publishes no list of revoked certificates.
  set_option(handle, CURLOPT_SSL_OPTIONS,
             CurlNumber{CURLSSLOPT_REVOKE_BEST_EFFORT | (trusts_system && !file ? CURLSSLOPT_NATIVE_CA : 0)});
  for (const CURLoption option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO})
    set_option(handle, option, file ? file->c_str() : nullptr);
}

void aim_at(CURL* handle, const Url& url) {
  set_option(handle, CURLOPT_URL, url.text.c_str());
  // libcurl reads every variable for proxies in either case, except this one.
  const std::optional<std::string> proxy = environment("HTTP_PROXY");
  const bool applies = proxy && !url.is_secure() && !environment("http_proxy");
  set_option(handle, CURLOPT_PROXY, applies ? proxy->c_str() : nullptr);
  // HTTPS passes through a tunnel. Plain HTTP is addressed to the proxy, which needs more than the target.
  const bool may_be_forwarded = !url.is_secure() && (proxy || environment("http_proxy") ||
                                                     environment("all_proxy") || environment("ALL_PROXY"));
  const bool is_exact = !url.exact_target.empty() && !may_be_forwarded;
  set_option(handle, CURLOPT_REQUEST_TARGET, is_exact ? url.exact_target.c_str() : nullptr);
}

// One request's body on its way to the sink.
struct Transfer {
  CURL* handle;
  const BodySink& sink;
  size_t unwanted_bytes = 0;
  std::exception_ptr failure;  // none may pass through libcurl

  static size_t receive(char* bytes, size_t /*one*/, size_t size, void* user) {
    auto& self = *static_cast<Transfer*>(user);
    const int status = info_of<CurlNumber>(self.handle, CURLINFO_RESPONSE_CODE);
    // A short body is worth passing over, to keep the connection.
    if (!is_success(status)) self.unwanted_bytes += size;
    try {
      if (is_success(status) && size > 0) self.sink(status, {bytes, size});
    } catch (...) {
      self.failure = std::current_exception();
    }
    return self.unwanted_bytes > kMostUnwantedBytes || self.failure ? 0 : size;
  }
};

// From `RateLimit: "api";r=0;t=55`, in which r requests are left for the next t seconds.
seconds until_limit_resets(const std::string& header) {
  int64_t longest = 0;
  for (const std::string_view limit : split(header, ',')) {
    std::map<std::string_view, int64_t> numbers;
    for (const std::string_view parameter : split(limit, ';')) {
      const std::vector<std::string_view> sides = split(trim(parameter), '=');
      numbers[sides.front()] = parse_integer(sides.back()).value_or(0);
    }
    if (numbers["r"] == 0) longest = std::max(longest, numbers["t"]);
  }
  // The hub rounds down.
  return seconds(longest > 0 ? std::min<int64_t>(longest, INT32_MAX) + 1 : 0);
}

Response last_response(CURL* handle, const Url& url) {
  Response response{.url = url,
                    .status = static_cast<int>(info_of<CurlNumber>(handle, CURLINFO_RESPONSE_CODE)),
                    .retry_after = seconds(info_of<curl_off_t>(handle, CURLINFO_RETRY_AFTER))};
  for (curl_header* header = nullptr;
       (header = curl().next_header(handle, CURLH_HEADER, -1, header)) != nullptr;)
    response.headers[lower_case(header->name)] = header->value;
  if (response.status == 429)
    response.retry_after = std::max(response.retry_after, until_limit_resets(response.header("ratelimit")));
  return response;
}

// `details` may quote the proxy's setting, password and all, so only a certificate's are shown.
[[noreturn]] void report_failure(CURLcode code, const char* details, const Url& url) {
  switch (code) {
    case CURLE_SSL_CACERT_BADFILE:
      refuse("the CA certificates in {} cannot be read. Set SSL_CERT_FILE to a PEM file",
             environment("SSL_CERT_FILE").value_or("the system's store"));
    case CURLE_PEER_FAILED_VERIFICATION:
      fail(
          "the certificate of {} is not trusted ({}). Install the system's ca-certificates package, or if "
          "your network inspects HTTPS, set SSL_CERT_FILE to its CA certificate",
          url.origin, details);
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_PROXY:
      throw TransientError(str("cannot connect to {} ({})", url.origin, curl().strerror(code)));
    default: throw TransientError(str("the connection to {} broke ({})", url.origin, curl().strerror(code)));
  }
}

}  // namespace

HttpClient::HttpClient() : handle_(curl().init(), curl().cleanup) {
  CURL* handle = handle_.get();
  if (handle == nullptr) throw std::bad_alloc();
  constexpr CurlNumber kOn = 1;
  set_option(handle, CURLOPT_USERAGENT, "ingot/" INGOT_VERSION);
  set_option(handle, CURLOPT_NOSIGNAL, kOn);  // the program around Ingot owns the signals
  set_option(handle, CURLOPT_BUFFERSIZE, kReceiveBytes);
  set_option(handle, CURLOPT_WRITEFUNCTION, &Transfer::receive);
  set_option(handle, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  const auto silence = parse_integer(environment("HF_HUB_DOWNLOAD_TIMEOUT").value_or(""));
  set_option(handle, CURLOPT_LOW_SPEED_LIMIT, CurlNumber{1});
  set_option(handle, CURLOPT_LOW_SPEED_TIME,
             static_cast<CurlNumber>(std::clamp<int64_t>(silence.value_or(kUsualSilentSeconds), 1, 30000)));
  choose_certificates(handle);
}

// libcurl could follow redirects itself, but not to an address exactly as it is spelt.
Response HttpClient::get(const Url& url, const Headers& headers, const BodySink& sink) {
  Headers anonymous = headers;
  anonymous.erase("Authorization");
  Response response = get_once(url, headers, sink);
  for (int hops = 0; response.status / 100 == 3; ++hops) {
    if (hops == kMostRedirects)
      fail("{} redirects more than {} times. Check HF_ENDPOINT", url.origin, kMostRedirects);
    const std::optional<Url> next = response.url.resolve(response.header("location"));
    if (!next || (response.url.is_secure() && !next->is_secure()))
      fail("{} redirects to an invalid or unencrypted address. Check HF_ENDPOINT", response.url.origin);
    response = get_once(*next, next->origin == url.origin ? headers : anonymous, sink);
  }
  return response;
}

Response HttpClient::get_once(const Url& url, const Headers& headers, const BodySink& sink) {
  CURL* handle = handle_.get();
  std::unique_ptr<curl_slist, decltype(Curl::free_list)> lines(
      curl().append(nullptr, "Accept-Encoding: identity"), curl().free_list);
  for (const auto& [name, value] : headers) {
    if (!lines || curl().append(lines.get(), str("{}: {}", name, value).c_str()) == nullptr)
      throw std::bad_alloc();
  }
  Transfer transfer{.handle = handle, .sink = sink};
  std::array<char, CURL_ERROR_SIZE> details{};
  aim_at(handle, url);
  set_option(handle, CURLOPT_HTTPHEADER, lines.get());
  set_option(handle, CURLOPT_WRITEDATA, &transfer);
  set_option(handle, CURLOPT_ERRORBUFFER, details.data());
  const CURLcode code = curl().perform(handle);
  set_option(handle, CURLOPT_ERRORBUFFER, static_cast<char*>(nullptr));

  if (transfer.failure) std::rethrow_exception(transfer.failure);
  Response response = last_response(handle, url);
  const auto tunnel_status = info_of<CurlNumber>(handle, CURLINFO_HTTP_CONNECTCODE);
  if (response.status == 407 || tunnel_status == 407)
    fail("the proxy wants a login. Put user:password@ before its host in the proxy setting");
  if (code == CURLE_OK || transfer.unwanted_bytes > 0) return response;
  if (tunnel_status >= 300)
    throw TransientError(str("the proxy denies access to {} (status {})", url.origin, tunnel_status));
  report_failure(code, details.data(), url);
}

void Backoff::wait_after(const TransientError& error) {
  if (error.retry_after() > kLongestRetryDelay)
    fail("{}. It asks to be left alone for {} s, so try again then", error.what(),
         error.retry_after().count());
  if (failures_ + 1 >= attempts_) {
    fail("{}{}. Check the network, HF_ENDPOINT and the proxy settings, then try again", error.what(),
         attempts_ > 1 ? str(" (tried {} times)", attempts_) : "");
  }
  if (error.retry_after() >= kShortestNoticedDelay)
    notice("Waiting {} s, since {}.", error.retry_after().count(), error.what());
  std::this_thread::sleep_for(
      std::max<std::chrono::milliseconds>(kFirstRetryDelay * (1 << failures_++), error.retry_after()));
}

}  // namespace ingot::hub
