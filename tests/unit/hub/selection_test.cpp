#include "hub/selection.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace ingot::hub {
namespace {

using Paths = std::vector<std::string>;

Selection select(const Paths& paths, const std::string& file = "") {
  Listing listing;
  for (const std::string& path : paths) listing[path] = {.path = path};
  return select_files({.repository = "a/b", .file = file}, listing);
}

TEST(HubSelection, TakesOneWeightSetInOrderOfPreference) {
  Paths paths = {"model.safetensors",
                 "model.safetensors.index.json",
                 "consolidated.safetensors",
                 "pytorch_model.bin",
                 "consolidated.00.pth",
                 "x.nemo",
                 "x.gguf"};
  for (; !paths.empty(); paths.erase(paths.begin())) EXPECT_EQ(select(paths).weights, paths[0]);
}

TEST(HubSelection, TakesOtherTokenizerFilesOnlyWithoutTokenizerJson) {
  EXPECT_EQ(select({"model.safetensors", "tokenizer.json", "tokenizer.model", "params.json"}).settings,
            Paths{"tokenizer.json"});
  EXPECT_EQ(select({"consolidated.safetensors", "tekken.json", "params.json"}).settings,
            (Paths{"tekken.json", "params.json"}));
}

TEST(HubSelection, LooksIntoFoldersOnlyForANamedFile) {
  const Paths paths = {"config.json", "original/model.safetensors", "original/config.json", "onnx/x.gguf"};
  EXPECT_THROW(select(paths), InputError);
  EXPECT_EQ(select(paths, "original/model.safetensors").settings, Paths{"original/config.json"});
}

TEST(HubSelection, TakesAllOfMetasShards) {
  const Paths paths = {"model.safetensors", "original/consolidated.00.pth", "original/consolidated.01.pth",
                       "original/params.json", "original/tokenizer.model"};
  EXPECT_EQ(select(paths, "original/consolidated.00.pth").settings,
            (Paths{"original/tokenizer.model", "original/params.json", "original/consolidated.01.pth"}));
}

TEST(HubSelection, SeveralGgufFilesNeedAName) {
  EXPECT_THROW(select({"q4.gguf", "q8.gguf"}), InputError);
  EXPECT_THROW(select({"q4.gguf", "q8.gguf"}, "q5.gguf"), InputError);
  EXPECT_EQ(select({"q4.gguf", "q8.gguf"}, "q8.gguf").weights, "q8.gguf");
  EXPECT_EQ(select({"q4.gguf", "mmproj-f16.gguf"}).weights, "q4.gguf");
}

TEST(HubSelection, ShardsLieBesideTheirIndex) {
  const Json index = Json::parse(R"({"weight_map": {"a": "2.st", "b": "1.st", "c": "2.st"}})", "index");
  EXPECT_EQ(select_shards("f/x.index.json", index), (Paths{"f/1.st", "f/2.st"}));
  EXPECT_THROW(select_shards("x.index.json", Json()), InputError);
}

}  // namespace
}  // namespace ingot::hub
