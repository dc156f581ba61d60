#include "api/model.h"

namespace ingot::api {
namespace {

class LoadedEmbedder : public LoadedModel {
 public:
  LoadedEmbedder(std::unique_ptr<Model> opened, int32_t ability) : LoadedModel(std::move(opened), ability) {
    editable_info().context = static_cast<int32_t>(model().engine().options().context);
  }

  Embedder embedder() const { return model().embedder(); }
};

class Rows : public ingot_embeddings {
 public:
  explicit Rows(Embeddings rows) : ingot_embeddings{sizeof(ingot_embeddings)}, rows_(std::move(rows)) {
    values = rows_.values.data();
    count = rows_.count();
    dimensions = rows_.width;
    token_count = static_cast<size_t>(rows_.tokens);
  }

 private:
  Embeddings rows_;
};

// `work` takes the embedder and the options.
ingot_status pool_with(int32_t ability, ingot_model* model, const ingot_embed_options* options,
                       ingot_embeddings** result, const auto& work) {
  return produce(result, [&] {
    const auto loaded = std::static_pointer_cast<LoadedEmbedder>(model_that_can(ability, model));
    const ingot_embed_options given = read_options(options, ingot_embed_options_init, "ingot_embed_options");
    EmbedOptions asked{.truncate = given.truncate != 0, .truncate_spelling = "the option `truncate`"};
    if (given.prompt_name != nullptr) asked.prompt_name = given.prompt_name;
    if (given.prefix != nullptr) asked.prefix = given.prefix;
    if (given.dimensions != 0) asked.dimensions = given.dimensions;
    asked.check = [&] {
      if (is_cancelled(given.cancellation)) throw_cancelled();
    };
    return std::make_unique<Rows>(work(loaded->embedder(), asked));
  });
}

template <typename Text>
std::vector<Text> required_texts(const char* const* texts, size_t count, std::string_view name) {
  std::vector<Text> found;
  for (const char* text : required(texts, count, name))
    found.emplace_back(std::string_view(required(text, "a text")));
  return found;
}

}  // namespace

std::shared_ptr<LoadedModel> load_embedder(std::unique_ptr<Model> opened) {
  const int32_t ability = opened->kind() == TaskKind::kEmbed ? INGOT_CAN_EMBED : INGOT_CAN_RERANK;
  return std::make_shared<LoadedEmbedder>(std::move(opened), ability);
}

}  // namespace ingot::api

using namespace ingot::api;

void ingot_embed_options_init(ingot_embed_options* options, size_t size) { init_options(options, size, {}); }

void ingot_embeddings_free(ingot_embeddings* embeddings) { delete static_cast<Rows*>(embeddings); }

ingot_status ingot_embed(ingot_model* model, const char* const* texts, size_t count,
                         const ingot_embed_options* options, ingot_embeddings** embeddings) {
  return pool_with(INGOT_CAN_EMBED, model, options, embeddings,
                   [&](const ingot::Embedder& embedder, const auto& asked) {
                     return embedder.embed(required_texts<ingot::TextOrIds>(texts, count, "texts"), asked);
                   });
}

ingot_status ingot_embed_tokens(ingot_model* model, const int32_t* tokens, const size_t* lengths,
                                size_t count, const ingot_embed_options* options,
                                ingot_embeddings** embeddings) {
  return pool_with(INGOT_CAN_EMBED, model, options, embeddings,
                   [&](const ingot::Embedder& embedder, const auto& asked) {
                     std::vector<ingot::TextOrIds> inputs;
                     for (const size_t length : required(lengths, count, "lengths")) {
                       inputs.emplace_back(required(tokens, length, "tokens"));
                       tokens += length;
                     }
                     return embedder.embed(inputs, asked);
                   });
}

ingot_status ingot_rerank(ingot_model* model, const char* query, const char* const* documents, size_t count,
                          const ingot_embed_options* options, ingot_embeddings** scores) {
  return pool_with(
      INGOT_CAN_RERANK, model, options, scores, [&](const ingot::Embedder& embedder, const auto& asked) {
        return embedder.rerank(required(query, "query"),
                               required_texts<std::string_view>(documents, count, "documents"), asked);
      });
}
