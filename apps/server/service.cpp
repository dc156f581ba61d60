#include "server/service.h"

#include "base/notice.h"
#include "base/strings.h"
#include "server/audio/upload.h"
#include "server/http/api_error.h"
#include "server/model_list.h"
#include "server/page/page.h"

namespace ingot::server {
namespace {

constexpr int kSwitched = 101;
constexpr int kClientLeft = 499;
constexpr std::string_view kModelPrefix = "/v1/models/";
// The page runs only its own files, and the browser refuses to parse any string as markup.
constexpr const char* kContentPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

ApiError stopping() { return {503, "the server is shutting down", "shutting_down"}; }

ApiError report(const std::exception& cause, const RequestRecord& record) {
  if (dynamic_cast<const ClientGone*>(&cause) != nullptr)
    return {kClientLeft, "the client closed its connection"};
  ApiError error = ApiError::from(cause);
  if (error.status() == 500) notice("The request {} failed: {}", record.id, error.what());
  return error;
}

HttpResponse error_response(const ApiError& error, Dialect dialect) {
  HttpResponse response{.status = error.status(), .body = error.body(dialect)};
  if (error.status() == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (error.status() == 429) response.headers.emplace_back("Retry-After", "1");
  return response;
}

Dialect dialect_of(const HttpRequest& request) {
  if (request.path.starts_with("/v1/responses")) return Dialect::kResponses;
  const bool is_shared = request.path.starts_with("/v1/models");
  const bool is_anthropic =
      is_shared ? !request.header("anthropic-version").empty() : request.path.starts_with("/v1/messages");
  return is_anthropic ? Dialect::kAnthropic : Dialect::kOpenAi;
}

const PageFile* find_page_file(std::string_view path) {
  const std::span<const PageFile> files = page_files();
  const auto found = std::ranges::find(files, path == "/" ? "/index.html" : path, &PageFile::path);
  return found == files.end() ? nullptr : &*found;
}

HttpResponse page_file(std::string_view path) {
  const PageFile& file = *find_page_file(path);
  return {.content_type = std::string(file.content_type), .body = std::string(file.text)};
}

}  // namespace

Service::Service(Catalog catalog, AccessRules access, ServiceOptions options)
    : options_(std::move(options)),
      registry_(std::move(catalog), options_.on_demand),
      access_(std::move(access)) {}

std::span<const Service::Route> Service::all_routes() {
  using In = const Visit&;
  static constexpr auto kRoutes = std::to_array<Route>({
      {"GET", "/", nullptr, [](Service&, In in) { return page_file(in.request.path); }, false},
      {"POST", "/v1/chat/completions", complete_chat},
      {"POST", "/v1/completions", complete_text},
      {"POST", "/v1/responses", create_response},
      {"POST", "/v1/responses/input_tokens", count_response_tokens},
      {"POST", "/v1/messages", create_message},
      {"POST", "/v1/messages/count_tokens", count_message_tokens},
      {"POST", "/tokenize", tokenize},
      {"POST", "/detokenize", detokenize},
      {"POST", "/v1/embeddings", embed_texts},
      {"POST", "/v1/rerank", rerank_documents},
      {"POST", "/v1/audio/transcriptions", transcribe_audio},
      {"POST", "/v1/audio/translations", translate_audio},
      {"GET", "/v1/realtime", transcribe_live},
      {"GET", "/v1/models", nullptr,
       [](Service& self, In in) {
         return HttpResponse{.body = list_models(self.registry_, self.started_, in.dialect).dump()};
       }},
      {"GET", "/v1/models/*", nullptr,
       [](Service& self, In in) {
         const Offer offer = self.registry_.find(in.request.path.substr(kModelPrefix.size()));
         return HttpResponse{.body = describe_model(offer, self.started_, in.dialect).dump()};
       }},
      {"GET", "/health", nullptr, [](Service& self, In) { return self.health(); }, false},
      {"GET", "/metrics", nullptr, [](Service& self, In) { return self.metrics(); }},
      {"GET", "/openapi.json", nullptr, [](Service&, In in) { return page_file(in.request.path); }, false},
  });
  return kRoutes;
}

std::vector<std::string> Service::routes() {
  std::vector<std::string> names;
  for (const Route& route : all_routes()) {
    const size_t wildcard = route.path.find('*');
    names.push_back(
        str("{} {}{}", route.method, route.path.substr(0, wildcard), wildcard == kNowhere ? "" : "{id}"));
  }
  return names;
}

const Service::Route* Service::find_route(std::string_view path) {
  for (const Route& route : all_routes()) {
    const std::string_view stem = route.path.substr(0, route.path.find('*'));
    if (stem == route.path ? path == stem : path.starts_with(stem)) return &route;
  }
  return find_page_file(path) != nullptr ? all_routes().data() : nullptr;
}

HttpResponse Service::answer(const HttpRequest& request) {
  const Route* route = find_route(request.path);
  const Visit visit{request, dialect_of(request),
                    std::make_shared<RequestRecord>(request, route != nullptr ? route->path : "other")};
  Fields headers;
  HttpResponse response;
  try {
    check_host(access_, request);
    headers = check_origin(access_, request);
    response = dispatch(route, visit);
    report_when_over(response, visit);
  } catch (const std::exception& cause) {
    const ApiError error = report(cause, *visit.record);
    response = error_response(error, visit.dialect);
    if (error.status() == 405) response.headers.emplace_back("Allow", route->method);
    close(*visit.record, error.status(), error.code());
  }
  headers.insert(headers.end(), {{"Content-Security-Policy", kContentPolicy},
                                 {"X-Content-Type-Options", "nosniff"},
                                 {"Cache-Control", "no-store"},
                                 {"X-Request-Id", visit.record->id}});
  if (visit.dialect == Dialect::kAnthropic) headers.emplace_back("Request-Id", visit.record->id);
  response.headers.insert(response.headers.end(), headers.begin(), headers.end());
  return response;
}

HttpResponse Service::dispatch(const Route* route, const Visit& visit) {
  const HttpRequest& request = visit.request;
  if (route == nullptr) throw ApiError(404, str("there is no route {:.100}", request.path), "unknown_url");
  if (request.method == "OPTIONS") return {.status = 204};
  if (route->needs_key && !access_.api_keys.empty()) visit.record->client = check_key(access_, request);
  if ((request.method == "HEAD" ? "GET" : request.method) != route->method)
    throw ApiError(405, str("{} takes {}, not {}", route->path, route->method, request.method));
  return route->work != nullptr ? work(*route, visit) : route->answer(*this, visit);
}

HttpResponse Service::work(const Route& route, const Visit& visit) {
  {
    const std::lock_guard lock(mutex_);
    if (draining_) throw stopping();
    ++working_;
  }
  const auto check = [this, is_client_gone = visit.request.is_client_gone] {
    if (is_client_gone()) throw ClientGone();
    if (out_of_patience_) throw stopping();
  };
  // A stream keeps its copy of the call's check, and with it the request counts as under way.
  const std::shared_ptr<Leases> leases(new Leases{registry_, *visit.record, check},
                                       [this](const Leases* over) {
                                         delete over;
                                         const std::lock_guard lock(mutex_);
                                         if (--working_ == 0) work_ended_.notify_all();
                                       });
  return route.work({*leases, visit.request, visit.record->client.value_or(0), [leases] { leases->check(); },
                     visit.record});
}

// The status has gone by the time that a stream fails, so the error becomes its last event.
void Service::report_when_over(HttpResponse& response, const Visit& visit) {
  if (response.converse) {
    // Over when the last copy goes, since it is never called if the handshake is faulty. The conversation
    // lives until then, and with it the service.
    const std::shared_ptr<int> status(
        new int(400), [this, record = visit.record, converse = response.converse](const int* last) {
          close(*record, *std::unique_ptr<const int>(last));
        });
    response.converse = [converse = std::move(response.converse), status](WebSocket& socket) {
      *status = kSwitched;
      converse(socket);
    };
    return;
  }
  if (response.content_type != kEventStream) return close(*visit.record, response.status);
  response.stream = [this, stream = std::move(response.stream), record = visit.record,
                     dialect = visit.dialect](const Send& send) {
    try {
      stream(send);
      close(*record, 200);
    } catch (const std::exception& cause) {
      const ApiError error = report(cause, *record);
      close(*record, error.status(), error.code());
      if (error.status() == kClientLeft) throw;
      if (dialect != Dialect::kResponses)
        send((dialect == Dialect::kAnthropic ? "event: error\n" : "") + event(error.body(dialect)));
    }
  };
}

void Service::close(const RequestRecord& record, int status, std::string_view error_code) {
  if (options_.log != LogFormat::kOff) options_.write_log(record.line(options_.log, status, error_code));
  const std::lock_guard lock(mutex_);
  ++responses_[{record.route, status}];
}

void Service::drain(std::chrono::seconds patience) {
  std::unique_lock lock(mutex_);
  draining_ = true;
  if (work_ended_.wait_for(lock, patience, [&] { return working_ == 0; })) return;
  notice("Ending {} requests that did not finish within {} s.", working_, patience.count());
  out_of_patience_ = true;
}

HttpResponse Service::health() {
  registry_.drop_overwritten();
  const auto models = registry_.loaded();
  for (const auto& model : models) model->check_device();
  if (std::ranges::any_of(models, &ServedModel::takes_audio)) Upload::check_storage();
  const std::lock_guard lock(mutex_);
  if (draining_) throw stopping();
  return {.body = R"({"status":"ok"})"};
}

HttpResponse Service::metrics() {
  std::unique_lock lock(mutex_);
  const ResponseCounts responses = responses_;
  lock.unlock();
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = render_metrics(registry_.loaded(), responses)};
}

}  // namespace ingot::server
