#include "hub/api.h"

#include <algorithm>
#include <utility>

#include "base/notice.h"
#include "base/strings.h"
#include "hub/cache.h"

namespace ingot::hub {
namespace {

constexpr int kMaxPages = 1000;
constexpr size_t kMaxPageBytes = 64 << 20;

Url read_endpoint() {
  const std::string text = environment("HF_ENDPOINT").value_or("https://huggingface.co");
  auto url = Url::parse(text);
  if (!url) refuse("HF_ENDPOINT: expected an address such as https://huggingface.co, found \"{}\"", text);
  while (url->text.ends_with('/')) url->text.pop_back();
  while (url->path.ends_with('/')) url->path.pop_back();
  return *url;
}

std::string read_token() {
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  std::string text;
  if (const auto token = environment("HF_TOKEN")) {
    text = *token;
  } else if (const auto older = environment("HUGGING_FACE_HUB_TOKEN")) {
    text = *older;
  } else if (const auto file = saved_token_file()) {
    text = read_text_file(*file);
  }
  const std::string_view token = trim(text);
  if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    refuse("the hub token has spaces or special characters in it. Set HF_TOKEN to the token alone");
  }
  return std::string(token);
}

// From `Link: <address>; rel="next"`.
std::optional<Url> next_page(const Response& response) {
  const std::string link = response.header("link");
  const size_t relation = link.find("rel=\"next\"");
  const size_t start = link.rfind('<', relation);
  if (relation == std::string::npos || start == std::string::npos) return std::nullopt;
  return response.url.resolve(link.substr(start + 1, link.find('>', start) - start - 1));
}

std::string encode_path(std::string_view path) {
  std::vector<std::string> parts;
  for (const std::string_view part : split(path, '/')) parts.push_back(percent_encode(part));
  return join(parts, "/");
}

std::string describe_answer(const Response& response) {
  const std::string message = response.header("x-error-message");
  return str("{} answered with status {}{}", response.url.origin, response.status,
             message.empty() ? "" : str(": {:.200}", message));
}

}  // namespace

Api::Api(Name name) : name_(std::move(name)), endpoint_(read_endpoint()), token_(read_token()) {}

std::string Api::resolve_revision(int attempts) {
  const Url url =
      address(str("/api/models/{}/revision/{}", name_.repository, percent_encode(name_.revision)));
  const Json commit = get_page(url, attempts).content["sha"];
  if (!commit.is_string() || !is_commit(commit.as_string("sha"))) {
    fail("{} names no valid commit for {}. Check HF_ENDPOINT", endpoint_.origin, name_.repository);
  }
  return commit.as_string("sha");
}

Listing Api::list_files(const std::string& commit) {
  Listing listing;
  std::optional<Url> url = address(str("/api/models/{}/tree/{}?recursive=true", name_.repository, commit));
  for (int pages = 0; url; ++pages) {
    if (pages == kMaxPages) fail("{}: its list of files does not end. Check HF_ENDPOINT", name_.repository);
    Page page = get_page(*url, kAttempts);
    add_files(listing, page.content);
    url = std::move(page.next);
  }
  return listing;
}

void Api::read(const std::string& commit, const RemoteFile& file, uint64_t offset,
               const std::function<void(uint64_t, std::string_view)>& sink) {
  if (file.digest.empty()) refuse_gated();
  Headers headers;
  if (offset > 0) headers["Range"] = str("bytes={}-", offset);
  uint64_t received = 0;
  get(address(str("/{}/resolve/{}/{}", name_.repository, commit, encode_path(file.path))), headers,
      [&](int status, std::string_view piece) {
        sink((status == 206 ? offset : 0) + received, piece);
        received += piece.size();
      });
}

Url Api::address(const std::string& path) const {
  return {.text = endpoint_.text + path, .origin = endpoint_.origin};
}

Api::Page Api::get_page(const Url& url, int attempts) {
  for (Backoff backoff(attempts);;) {
    std::string body;
    Page page;
    try {
      page.next = next_page(get(url, {}, [&](int /*status*/, std::string_view piece) {
        body += piece;
        if (body.size() > kMaxPageBytes) fail("{} sent an endless answer. Check HF_ENDPOINT", url.origin);
      }));
    } catch (const TransientError& error) {
      backoff.wait_after(error);
      continue;
    }
    try {
      page.content = Json::parse(body, "the answer");
    } catch (const InputError&) {
      fail("{} did not answer with JSON. Check HF_ENDPOINT, and whether the network wants a login",
           url.origin);
    }
    return page;
  }
}

Response Api::get(const Url& url, const Headers& headers, const BodySink& sink) {
  const bool has_token = !token_.empty() && !rejection_ && url.origin == endpoint_.origin;
  Headers sent = headers;
  if (has_token) sent["Authorization"] = "Bearer " + token_;
  Response response = client_.get(url, sent, sink);
  if (has_token && response.status == 401 && response.url.origin == endpoint_.origin) {
    const Response rejected = std::exchange(response, client_.get(url, headers, sink));
    // These codes say that the repository is the trouble, so they stand unless it has just proved public.
    const std::string code = rejected.header("x-error-code");
    if (!response.ok() && (code == "RepoNotFound" || code == "GatedRepo")) report(rejected);
    rejection_ = describe_answer(rejected);
    if (response.ok())
      notice("The hub rejects your token, so Ingot goes on without it. Renew or unset HF_TOKEN.");
  }
  if (!response.ok()) report(response);
  return response;
}

void Api::report(const Response& response) const {
  const int status = response.status;
  const std::string code = response.header("x-error-code");
  const std::string answer = describe_answer(response);
  const std::string& repository = name_.repository;

  // The storage that the hub redirects to denies a link once it has expired, and a retry gets a new link.
  const bool from_storage = response.url.origin != endpoint_.origin && code.empty();
  if (status == 408 || status == 429 || status >= 500 || from_storage)
    throw TransientError(answer, response.retry_after);
  if (code == "GatedRepo") refuse_gated();
  if (code == "RevisionNotFound") {
    refuse("{} has no revision \"{}\". Name a branch, tag or commit that it has", repository, name_.revision);
  }
  if (rejection_ && (status == 401 || status == 403 || code == "RepoNotFound")) refuse_token();
  // To a caller without a token the hub answers 401, so as not to reveal which private models exist.
  if (code == "RepoNotFound" || status == 401 ||
      (status == 404 && response.url.path.find("/revision/") != std::string::npos)) {
    refuse(
        "{}: no such model on {}. Check the spelling; a private model needs a token with access in HF_TOKEN",
        repository, endpoint_.origin);
  }
  if (status == 403) {
    refuse("{}: access is denied ({}). Check the spelling, and that HF_TOKEN may read it", repository,
           answer);
  }
  fail("{}: {}. Check HF_ENDPOINT, or try again later", repository, answer);
}

void Api::refuse_token() const {
  refuse("{}: the hub rejects your token ({}). Put a valid one in HF_TOKEN", name_.repository, *rejection_);
}

void Api::refuse_gated() const {
  if (rejection_) refuse_token();
  const std::string page = str("{}{}/{}", endpoint_.origin, endpoint_.path, name_.repository);
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
    refuse("{} is gated. Unset HF_HUB_DISABLE_IMPLICIT_TOKEN, so that your token is sent", name_.repository);
  if (token_.empty()) {
    refuse("{} is gated. Accept its terms at {}, then put your access token in HF_TOKEN", name_.repository,
           page);
  }
  refuse("{} is gated, and your token has no access to it. Ask for access at {}", name_.repository, page);
}

}  // namespace ingot::hub
