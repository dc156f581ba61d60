// The server without its sockets, over the models in tests/formats/v1.
#include "audio/source.h"
#include "backends/cpu/cpu_backend.h"
#include "base/error.h"
#include "server/service.h"
#include "targets/targets.h"

namespace ingot::fuzz {
namespace {

class Served {
 public:
  server::Service service{catalog(), {}};

 private:
  static server::Catalog catalog() {
    static const auto kModels =
        open_models(std::to_array<std::string>({FUZZ_MODELS "/chat.ingot", FUZZ_MODELS "/windowed.ingot"}),
                    {.device = "cpu", .threads = 1, .sizes = {.context = 512, .batch = 2}});
    server::Catalog models;
    models.emplace_back(server::ServedModel{.id = "chat"}).attach(*kModels[0], 2);
    models.emplace_back(server::ServedModel{.id = "speech"}).attach(*kModels[1], 2);
    return models;
  }
};

server::Fields fields_in(const Json& object) {
  server::Fields fields;
  if (!object.is_object()) return fields;
  for (const auto& [name, value] : object.as_object("fields"))
    fields.emplace_back(name, value.is_string() ? value.as_string(name) : value.dump());
  return fields;
}

// Eight bits, 16 kHz, and one channel.
std::string short_wav() {
  constexpr std::string_view kHeader(
      "RIFF\x24\4\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x80\x3e\0\0\x80\x3e\0\0\1\0\x08\0data\0\4\0\0", 44);
  return std::string(kHeader) + std::string(1024, 'a');
}

}  // namespace

void try_request(std::string_view request) {
  static Served served;
  const Json parts = Json::parse(request, "the input");
  const server::Fields headers = fields_in(parts["headers"]);
  const auto read_text = [&] {
    return parts["body"].is_string() ? parts["body"].as_string("") : parts["body"].dump();
  };
  const auto read_form = [&] {
    server::Fields form = fields_in(parts["form"]);
    form.emplace_back("file", short_wav());
    return form;
  };
  // The client leaves after a while, as an answer need not end.
  int patience = 12;
  const server::HttpResponse response =
      served.service.answer({.method = parts["body"].is_null() && parts["form"].is_null() ? "GET" : "POST",
                             .path = parts["path"].as_string("the path"),
                             .headers = {headers.begin(), headers.end()},
                             .read_text = read_text,
                             .read_form = read_form,
                             .is_client_gone = [&] { return --patience < 0; }});
  const auto check = [](std::string_view body) {
    if (body.find(R"("type": "server_error")") != std::string_view::npos) fail("{}", body);
  };
  if (response.status >= 500) check(response.body);
  try {
    if (response.stream) response.stream(check);
  } catch (const server::ClientGone&) {
    return;
  }
}

}  // namespace ingot::fuzz
