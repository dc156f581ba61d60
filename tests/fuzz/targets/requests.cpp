// The server without its sockets, over the models in tests/formats/v2.
#include "audio/source.h"
#include "backends/cpu/cpu_backend.h"
#include "base/error.h"
#include "base/strings.h"
#include "server/service.h"
#include "targets/targets.h"

namespace ingot::fuzz {
namespace {

class Served {
 public:
  server::Service service{catalog(), {}};

 private:
  static server::Catalog catalog() {
    server::Catalog models;
    for (const char* name : {"chat", "tiles", "windowed", "embed", "rerank"}) {
      server::ServedModel& served = models.emplace_back(server::ServedModel{.id = name});
      served.owned = open_model(str("{}/{}.ingot", FUZZ_MODELS, name),
                                {.device = "cpu", .threads = 1, .sizes = {.batch = 2}});
      served.attach(*served.owned, 2);
    }
    return models;
  }
};

std::string text_of(const Json& value) { return value.is_string() ? value.as_string("") : value.dump(); }

void check_answer(std::string_view body) {
  if (body.find(R"("type": "server_error")") != std::string_view::npos) fail("{}", body);
}

// A client that sends its messages and leaves.
class ScriptedSocket : public server::WebSocket {
 public:
  explicit ScriptedSocket(const Json::Array& messages) : left_(messages) {}

  std::optional<std::string> receive() override {
    if (left_.empty()) return std::nullopt;
    return text_of(std::exchange(left_, left_.subspan(1)).front());
  }
  void send(const std::string& text) override {
    check_answer(text);
    INGOT_ASSERT(find_invalid_utf8(text) == std::string::npos);
  }

 private:
  std::span<const Json> left_;
};

server::Fields fields_in(const Json& object) {
  server::Fields fields;
  if (!object.is_object()) return fields;
  for (const auto& [name, value] : object.as_object("fields")) fields.emplace_back(name, text_of(value));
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
  const auto read_form = [&] {
    server::Fields form = fields_in(parts["form"]);
    form.emplace_back("file", short_wav());
    return form;
  };
  // The client leaves after a while, as an answer need not end.
  int patience = parts["messages"].is_null() ? 12 : 200;
  const server::HttpResponse response =
      served.service.answer({.method = parts["body"].is_null() && parts["form"].is_null() ? "GET" : "POST",
                             .path = parts["path"].as_string("the path"),
                             .headers = {headers.begin(), headers.end()},
                             .read_text = [&] { return text_of(parts["body"]); },
                             .read_form = read_form,
                             .is_client_gone = [&] { return --patience < 0; }});
  if (response.status >= 500) check_answer(response.body);
  try {
    if (response.stream) response.stream(check_answer);
    if (response.converse) {
      ScriptedSocket socket(parts["messages"].as_array("the messages"));
      response.converse(socket);
    }
  } catch (const server::ClientGone&) {
    return;
  }
}

}  // namespace ingot::fuzz
