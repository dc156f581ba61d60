#include "tasks/image_prompts.h"

#include "base/strings.h"

namespace ingot {
namespace {

std::string text_of(const ImageTask& task, const image::Tiling& tiling) {
  std::string text;
  for (int64_t row = 1; row <= tiling.rows; ++row) {
    for (int64_t column = 1; column <= tiling.columns; ++column) {
      std::string tile = task.tile;
      for (const auto& [name, number] :
           {std::pair<std::string_view, int64_t>{"{row}", row}, {"{column}", column}}) {
        if (const size_t at = tile.find(name); at != kNowhere)
          tile.replace(at, name.size(), std::to_string(number));
      }
      text += tile;
    }
    text += task.after_row;
  }
  return text + (tiling.rows > 0 ? task.after_tiles : "") + task.whole;
}

[[noreturn]] void refuse_places(int64_t places, int64_t needed) {
  refuse(
      "the chat template leaves {} places for images, and {} are needed. Give images only in the user's "
      "messages, with the model's own template",
      places, needed);
}

}  // namespace

void wrap_contents(Json::Array& messages) {
  for (Json& message : messages) {
    if (message["content"].is_string())
      message.set("content", Json::Array{Json::Object{{"type", "text"}, {"text", message["content"]}}});
  }
}

MarkedText with_picture_text(const MarkedText& rendered, const ImageTask& task,
                             std::span<const Picture> pictures) {
  const std::string_view bytes = rendered.bytes();
  MarkedText whole;
  size_t done = 0, places = 0;
  for (size_t at = bytes.find(task.placeholder); at != kNowhere;
       at = bytes.find(task.placeholder, std::max(done, at + 1))) {
    if (!rendered.trusts({at, at + task.placeholder.size()}) || places++ >= pictures.size()) continue;
    whole.append(rendered, bytes.substr(done, at - done));
    whole.append(text_of(task, pictures[places - 1].tiling), true);
    done = at + task.placeholder.size();
  }
  if (places != pictures.size()) refuse_places(static_cast<int64_t>(places), std::ssize(pictures));
  whole.append(rendered, bytes.substr(done));
  return whole;
}

Prompt with_tiles(std::span<const Token> tokens, const ImageTask& task, std::vector<Picture> pictures) {
  int64_t tiles = 0;
  for (const Picture& picture : pictures) tiles += picture.tiling.tiles();
  if (const int64_t places = std::ranges::count(tokens, task.token); places != tiles)
    refuse_places(places, tiles);
  Prompt prompt{.pictures = std::move(pictures)};
  for (const Token token : tokens) token == task.token ? prompt.add_tile() : prompt.tokens.push_back(token);
  return prompt;
}

}  // namespace ingot
