#include "hub/libraries.h"

#include "base/error.h"

namespace ingot::hub {
namespace {

template <typename Functions>
Functions load(const char* name) {
  try {
    return {};
  } catch (const os::LibraryError& error) {
    fail("downloading needs {} ({}). Install it, or name a folder that holds the model", name, error.what());
  }
}

}  // namespace

const Curl& curl() {
  static const Curl kCurl = [] {
    const auto loaded = load<Curl>("libcurl 7.85 or later");
    if (const CURLcode code = loaded.global_init(CURL_GLOBAL_DEFAULT); code != CURLE_OK)
      fail("libcurl cannot start: {}. Check OPENSSL_CONF", loaded.strerror(code));
    return loaded;
  }();
  return kCurl;
}

const Crypto& crypto() {
  static const auto kCrypto = load<Crypto>("OpenSSL");
  return kCrypto;
}

}  // namespace ingot::hub
