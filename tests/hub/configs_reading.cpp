// What a config's keys and the user's options mean, and what is refused.
#include "hub/configs.hpp"

namespace configs::reading {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

Json with(Json config, const Json& changes) {
  config.update(changes);
  return config;
}

const Json llama{{"model_type", "llama"},  {"architectures", {"LlamaForCausalLM"}},
                 {"hidden_size", 16},      {"num_attention_heads", 4},
                 {"num_hidden_layers", 2}, {"intermediate_size", 24},
                 {"vocab_size", 10},       {"max_position_embeddings", 64}};
const Json t5{{"model_type", "t5"}, {"d_model", 8}, {"d_kv", 4}, {"num_heads", 2}, {"d_ff", 12}, {"num_layers", 2}};

std::string refusal(const Json& config, const ImportOptions& options = {}) {
  try {
    static_cast<void>(traced(config, options));
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), Not(HasSubstr("\n")));
    return error.what();
  }
  return "accepted";
}

Shape<> input_of(const Graph& graph, std::size_t index = 0) {
  return graph.tensor(graph.inputs()[index].tensor).spec.shape;
}

TEST(ConfigReading, WhatIsUnknownIsNotGuessedAt) {
  for (const auto& [changes, cause] : std::vector<std::pair<Json, std::string>>{
           {{{"model_type", "rwkv"}}, "the model type 'rwkv' is unknown"},
           {{{"model_type", nullptr}}, "no 'model_type'"},
           {{{"architectures", {"LlamaForRewardModeling"}}}, "'LlamaForRewardModeling' is unknown"},
           {{{"architectures", {"LlamaForMaskedLM"}}}, "'LlamaForMaskedLM' is unknown"},
           {{{"num_local_experts", 8}}, "'num_local_experts' is unknown"},
           {{{"sliding_window", 8}}, "'sliding_window' is unknown"},
           {{{"num_kv_shared_layers", 1}}, "'num_kv_shared_layers' is unknown"},
           {{{"hiddenSize", 32}}, "'hiddenSize' is unknown"},
           {{{"audio_config", {{"depth", 2}}}}, "'audio_config' is unknown"},
           {{{"add_cross_attention", true}}, "only false is supported"},
           {{{"hidden_act", "xielu"}}, "'hidden_act' is \"xielu\""},
           {{{"layer_types", {"full_attention", "conv"}}}, "has \"conv\""}})
    EXPECT_THAT(refusal(with(llama, changes)), testing::AllOf(HasSubstr(cause), HasSubstr("live model in Python")));
}

TEST(ConfigReading, BadSizesGetOneLine) {
  for (const auto& [changes, cause] : std::vector<std::pair<Json, std::string>>{
           {{{"hidden_size", 18}}, "'hidden_size' is 18, which does not divide evenly: 'num_attention_heads' is 4"},
           {{{"num_key_value_heads", 3}}, "'num_key_value_heads' is 3"},
           {{{"num_hidden_layers", 1'000'000'000}}, "from 1 to 2048"},
           {{{"num_attention_heads", 0}}, "'num_attention_heads' is 0, but must be a whole number"},
           {{{"vocab_size", -1}}, "'vocab_size' is -1"},
           {{{"vocab_size", 1e30}}, "'vocab_size'"},
           {{{"vocab_size", 10.5}}, "'vocab_size' is 10.5"},
           {{{"vocab_size", "10\n"}}, "'vocab_size'"},
           {{{"intermediate_size", nullptr}}, "'intermediate_size' is null"},
           {{{"attention_bias", "false"}}, "true or false"},
           {{{"layer_types", {"full_attention"}}}, "has 1 entries, but 'num_hidden_layers' is 2"},
           {{{"model_type", "mixtral"},
             {"architectures", nullptr},
             {"num_key_value_heads", 4},
             {"num_local_experts", 1}},
            "'num_experts_per_tok' is 2 by default, but must be a whole number from 1 to 1"}})
    EXPECT_THAT(refusal(with(llama, changes)), HasSubstr(cause));
}

TEST(ConfigReading, HarmlessKeysChangeNothing) {
  const Graph clean = traced(llama);
  const Graph littered = traced(with(llama, {{"_name_or_path", "x"}, {"num_beams", 4}, {"sliding_window", nullptr}}));
  EXPECT_EQ(Cost(littered.total()), Cost(clean.total()));
  EXPECT_EQ(littered.notes(), clean.notes());
  EXPECT_THAT(traced(with(llama, {{"trained_on", "books"}})).notes(), Contains(HasSubstr("not read: 'trained_on'")));
}

TEST(ConfigReading, TakesTextAsItIsSaved) {
  const std::string text = "\xEF\xBB\xBF{\r\n\"model_type\": \"mamba2\", \"time_step_limit\": [NaN, Infinity]\r\n}\r\n";
  EXPECT_EQ(parse_model_config(text).model_type, "mamba2");
  EXPECT_THROW(parse_model_config("[]"), Error);
  EXPECT_THROW(parse_model_config("{\"model_type\": "), Error);
}

TEST(ConfigReading, StatesItsAssumptions) {
  const Graph graph =
      traced({{"model_type", "gemma3"}, {"torch_dtype", "bfloat16"}, {"text_config", {{"num_hidden_layers", 1}}}});
  for (const char* note : {"counted as Gemma3ForConditionalGeneration", "vision tower", "vocab_size 262208", "1x2048",
                           "the config's bfloat16"})
    EXPECT_THAT(graph.notes(), Contains(HasSubstr(note)));
  EXPECT_EQ(graph.total().weight_bytes, graph.total().params * 2);
  EXPECT_THAT(graph.notes(), Not(Contains(HasSubstr("no dtype"))));
  EXPECT_THAT(traced(llama).notes(), Contains(HasSubstr("float32 unless --type")));

  const Graph twice = traced(with(t5, {{"num_hidden_layers", 1}}));
  EXPECT_THAT(twice.notes(), Contains(HasSubstr("one setting, but differ")));
  EXPECT_EQ(twice.total("encoder").params, traced(with(t5, {{"num_layers", 1}})).total("encoder").params);
}

TEST(ConfigReading, GivesTheModelsFacts) {
  const ModelFacts gpt2 = parse_model_config(R"({"model_type": "gpt2"})").facts, plain = traced(llama).facts();
  EXPECT_EQ(gpt2.context, 1024);
  EXPECT_TRUE(gpt2.spells_out_gelu && gpt2.residual_dropout && gpt2.attention_dropout);
  EXPECT_FALSE(plain.spells_out_gelu || plain.attention_dropout || plain.residual_dropout ||
               plain.norms_scale_in_float32);
  EXPECT_EQ(parse_model_config(R"({"model_type": "roberta", "max_position_embeddings": 514})").facts.context, 512);
  EXPECT_TRUE(parse_model_config(R"({"model_type": "gemma3"})").facts.norms_scale_in_float32);
  for (const char* architecture : {"WhisperModel", "WhisperForAudioClassification"}) {
    const Graph whisper = traced({{"model_type", "whisper"}, {"architectures", {architecture}}});
    const Node* positions = whisper.find(whisper.facts().untrained);
    ASSERT_NE(positions, nullptr);
    EXPECT_EQ(positions->cost.params, 1500 * 384);
  }
  const Json yarn{{"rope_type", "yarn"}, {"factor", 4.0}, {"original_max_position_embeddings", 64}};
  EXPECT_EQ(traced(with(llama, {{"rope_scaling", yarn}})).facts().context, 256);
}

TEST(ConfigInputs, AreSizedAsInTheZoo) {
  EXPECT_EQ(input_of(traced(llama)), (Shape{1, 64}));
  EXPECT_EQ(input_of(traced(llama, {.batch = 3, .dims = {{"T", 5}}})), (Shape{3, 5}));
  EXPECT_EQ(input_of(traced(llama, {.dims = {{"B", 2}, {"cached", 9}}})), (Shape{2, 1}));
  const ImportOptions prefill{.inputs = {{"input", {2, 5}}}}, last{.inputs = prefill.inputs, .last_token = true};
  EXPECT_EQ(traced(llama, prefill).total().macs - traced(llama, last).total().macs, 2 * 4 * 16 * 10);
  EXPECT_EQ(traced(llama, {.outputs = {"block1"}}).total().params, 10 * 16 + 4 * 16 * 16 + 3 * 16 * 24 + 2 * 16);

  EXPECT_THAT(refusal(llama, {.inputs = {{"", {1, 2, 3}}}}), HasSubstr("takes 2 axes"));
  EXPECT_THAT(refusal(llama, {.inputs = {{"ids", {1, 2}}}}), HasSubstr("has one input"));
  EXPECT_THAT(refusal(llama, {.dims = {{"S", 2}}}), HasSubstr("no dimension 'S'"));
  EXPECT_THAT(refusal(llama, {.dims = {{"cached", -1}}}), HasSubstr("cannot be negative"));
  EXPECT_THAT(refusal({{"model_type", "bert"}}, {.dims = {{"cached", 2}}}), HasSubstr("no dimension 'cached'"));
  EXPECT_THAT(refusal({{"model_type", "bert"}}, {.last_token = true}), HasSubstr("BertModel does not"));
  EXPECT_THAT(refusal({{"model_type", "opt"}}, {.dims = {{"cached", 2048}}}),
              HasSubstr("has 2048 positions, but the sequence needs 2049"));
  EXPECT_THAT(refusal({{"model_type", "vit"}}, {.inputs = {{"", {1, 3, 32, 32}}}}),
              HasSubstr("has 4 patches, but the model 196"));
}

TEST(ConfigInputs, WithACacheOnlyTheDecoderRuns) {
  const Graph first = traced(t5, {.inputs = {{"decoder", {3, 2}}}, .dims = {{"S", 7}}});
  EXPECT_EQ(first.inputs()[0].name, "encoder");
  EXPECT_EQ(input_of(first, 0), (Shape{3, 7}));
  const Graph next = traced(t5, {.inputs = {{"encoder", {3, 7}}}, .dims = {{"cached", 2}}});
  EXPECT_EQ(input_of(next, 1), (Shape{3, 1}));
  EXPECT_EQ(next.total().weight_bytes, first.total().weight_bytes);
  const Total idle = next.total("encoder");
  EXPECT_EQ(idle.params, first.total("encoder").params);
  EXPECT_EQ(idle.flops() + idle.bytes_read + idle.bytes_written, 0);
}

}  // namespace configs::reading
