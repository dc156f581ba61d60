// How images enter a prompt: as text around them, and then as tiles in place of that text's image tokens.
#pragma once

#include "engine/images/vision.h"
#include "text/marked_text.h"

namespace ingot {

// Makes each message's content a list of parts.
void wrap_contents(Json::Array& messages);
// Spells each picture out where the chat template has left a place for it. This comes before tokenizing,
// since the text around an image may join its neighbours.
MarkedText with_picture_text(const MarkedText& rendered, const ImageTask& task,
                             std::span<const Picture> pictures);
Prompt with_tiles(std::span<const Token> tokens, const ImageTask& task, std::vector<Picture> pictures);

}  // namespace ingot
