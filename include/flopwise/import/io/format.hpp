#pragma once
#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "flopwise/import/io/c_array.hpp"
#include "flopwise/import/io/failure.hpp"
#include "flopwise/import/io/proto.hpp"
#include "flopwise/text/word_list.hpp"

namespace flopwise {

/// The kinds of model file that can be counted.
enum class ModelFormat : std::uint8_t {
  onnx,
  tensorflow,       ///< A binary GraphDef, MetaGraph or SavedModel.
  tensorflow_text,  ///< The same in protobuf's text format.
  keras_json,       ///< `model.to_json()`
  keras_archive,    ///< A `.keras` zip archive.
  keras_hdf5,       ///< An `.h5` file.
  torch_archive,    ///< A `.pt2` zip archive of `torch.export.save`.
  torch_json,       ///< The program in such an archive, `models/model.json`.
  hub_config,       ///< The `config.json` of a Hugging Face model.
  safetensors,
  safetensors_index,  ///< `model.safetensors.index.json`
  gguf,
  tflite,  ///< Also as a C array in source text.
};

namespace detail {

inline bool is_tflite(std::string_view bytes) { return bytes.size() >= 8 && bytes.substr(4, 4) == "TFL3"; }

/// A safetensors file opens with the length of its JSON header. A length that is false must not hide the format, so
/// one that no real header has is enough if a tensor's entry follows.
inline bool is_safetensors(std::string_view bytes) {
  if (bytes.size() < 10 || bytes[8] != '{') return false;
  if (little_endian(bytes.substr(0, 8)) < (1U << 30)) return true;
  const bool binary = std::ranges::any_of(bytes.substr(0, 8), [](char c) { return c == '\0' || c == '\xff'; });
  const std::string_view start = bytes.substr(8, 4096);
  return binary && (start.find("\"data_offsets\"") != start.npos || start.starts_with("{\"__metadata__\"") ||
                    start.starts_with("{}"));
}

/// Refuses the files that people mistake for a countable model, saying what to do instead.
inline void refuse_foreign_format(std::string_view bytes) {
  // The length of a header may look like a pickle's first bytes.
  if (is_safetensors(bytes)) return;
  using namespace std::string_view_literals;
  struct Signature {
    std::size_t offset;
    std::string_view magic, cause;
  };
  constexpr auto pickle = "a pickle, such as a PyTorch checkpoint; export the model with torch.export"sv;
  static constexpr Signature signatures[] = {
      {0, "version https://git-lfs", "a Git LFS pointer, not the model; fetch it with 'git lfs pull'"},
      {0, "/annex/objects/", "a git-annex pointer, not the model; fetch it with 'git annex get'"},
      {0, "\x80\x02", pickle},
      {0, "\x80\x03", pickle},
      {0, "\x80\x04", pickle},
      {0, "\x80\x05", pickle},
      {4, "ORTM", "an onnxruntime .ort model; count the ONNX file that it was converted from"},
      {0, "tjgg", "in the GGML format that came before GGUF; convert it with llama.cpp"},
      {0, "\x93NUMPY", "a NumPy array, not a model"},
      {0, "\x1f\x8b", "a gzip archive; unpack it first"},
      {0, "\x28\xb5\x2f\xfd", "a Zstandard archive; unpack it first"},
      {257, "ustar\0"sv, "a tar archive; unpack it first"},
      {257, "ustar  \0"sv, "a tar archive; unpack it first"},
      {0, "model_checkpoint_path:", "a list of TensorFlow checkpoints; count the .meta file beside it"},
  };
  for (const Signature& known : signatures)
    if (bytes.size() > known.offset && bytes.substr(known.offset).starts_with(known.magic))
      fail_import("the file is " + std::string(known.cause));
  if (bytes.ends_with("\x57\xfb\x80\x8b\x24\x75\x47\xdb"))
    fail_import(
        "the file is the index of a TensorFlow checkpoint, without a graph; count the .meta file or SavedModel");
}

/// Zip archives differ by their members, which the directory at the end lists.
inline ModelFormat zip_format(std::string_view bytes) {
  constexpr std::size_t window = 1 << 16;
  const auto names = [&](std::string_view member) {
    return bytes.substr(0, window).find(member) != std::string_view::npos ||
           bytes.substr(bytes.size() - std::min(bytes.size(), window)).find(member) != std::string_view::npos;
  };
  // A .pt2 archive holds checkpoints too, so it is looked for first. One that is cut short still has its first member.
  for (const char* member : {"/archive_format", "serialized_exported_program.json", "/data/weights/"})
    if (names(member)) return ModelFormat::torch_archive;
  if (names("/constants.pkl") || names("/code/__torch__"))
    fail_import("the file is a TorchScript archive, which has no shapes; export the model with torch.export");
  if (names("data.pkl"))
    fail_import("the file is a PyTorch checkpoint, which has no graph; export the model with torch.export");
  if (names("config.json") || names("metadata.json")) return ModelFormat::keras_archive;
  fail_import("the file is a zip archive, but not a Keras or PyTorch one; unpack it first");
}

/// JSON objects differ by their outermost keys, of which the first telling one decides.
inline ModelFormat json_format(std::string_view text) {
  long depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    depth += int{text[at] == '{' || text[at] == '['} - int{text[at] == '}' || text[at] == ']'};
    if (text[at] != '"') continue;
    const std::size_t begin = ++at;
    for (; at < text.size() && text[at] != '"'; ++at)
      if (text[at] == '\\') ++at;
    if (depth != 1 || at >= text.size()) continue;
    const std::size_t next = text.find_first_not_of(" \t\r\n", at + 1);
    if (next == std::string_view::npos || text[next] != ':') continue;
    const std::string_view key = text.substr(begin, at - begin);
    if (key == "graph_module") return ModelFormat::torch_json;
    if (key == "weight_map") return ModelFormat::safetensors_index;
    if (has_word("class_name keras_version", key)) break;
    if (has_word("model_type architectures transformers_version hidden_size vocab_size num_hidden_layers", key))
      return ModelFormat::hub_config;
  }
  return ModelFormat::keras_json;
}

inline ModelFormat text_format(std::string_view text) {
  // Below, a directive would pass for a comment.
  if (text.substr(0, 1 << 16).find("#define") != text.npos && embeds_tflite(text)) return ModelFormat::tflite;
  for (;;) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n\v\f")));
    if (!text.starts_with('#')) break;
    text.remove_prefix(std::min(text.size(), text.find('\n')));
  }
  if (text.empty()) fail_import("the file is empty but for blanks and comments");
  if (text.starts_with('{')) return json_format(text);
  const std::string_view word = text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_"));
  for (const std::string_view field : {"node", "library", "versions", "version", "debug_info", "meta_info_def",
                                       "graph_def", "saved_model_schema_version", "meta_graphs"})
    if (word == field) return ModelFormat::tensorflow_text;
  if (text.substr(0, 64).find("ir_version") != std::string_view::npos)
    fail_import("the file is ONNX in text form; save it as binary with onnx.save");
  if (text.starts_with('<')) fail_import("the file is HTML or XML, not a model; a download may have failed");
  if (embeds_tflite(text)) return ModelFormat::tflite;
  if (const std::string_view start = text.substr(0, 1 << 16);
      start.find("[]") != start.npos && start.find(';') != start.npos)
    fail_import(
        "the file is source code without the bytes of a TensorFlow Lite model; give the one that defines the array");
  fail_import(
      "the file is text, but not a TensorFlow graph or a Keras config, nor a config.json, which begins with {, nor a "
      "TensorFlow Lite model as a C array of plain numbers");
}

/// ONNX and SavedModel files both open with a version number. A SavedModel then has only field 2, of messages that
/// open with their own field 1 or 2; in ONNX, field 2 is the producer's name. Other TensorFlow files open with a
/// message.
inline ModelFormat protobuf_format(std::string_view bytes) {
  const auto first = static_cast<unsigned char>(bytes[0]);
  const unsigned field = first >> 3U, wire = first & 7U;
  if (wire == 2 && field >= 1 && field <= 5) return ModelFormat::tensorflow;
  if (wire == 2 && field >= 6 && field <= 8) return ModelFormat::onnx;
  if (first != 0x08) fail_import("the file is not an ONNX, TensorFlow, TensorFlow Lite, Keras or PyTorch model");
  if (bytes.size() < 4 || bytes[2] != 0x12) return ModelFormat::onnx;
  std::size_t at = 3;
  while (at < bytes.size() && static_cast<unsigned char>(bytes[at]) >= 0x80) ++at;
  const bool has_content = at > 3 || bytes[at] != 0;
  const bool meta_graph = has_content && at + 1 < bytes.size() && (bytes[at + 1] == 0x0a || bytes[at + 1] == 0x12);
  return meta_graph ? ModelFormat::tensorflow : ModelFormat::onnx;
}

/// A binary model has a control character among its first bytes: the tag of its first or second field.
inline bool looks_like_text(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, 4096),
                              [](char c) { return c >= 0 && c < 0x20 && (c < '\t' || c > '\r'); });
}

}  // namespace detail

/// Recognises a model file by its content. Throws `Error`, naming what the bytes are instead, if they are no model.
inline ModelFormat model_format(std::string_view bytes) {
  if (bytes.empty()) detail::fail_import("the file is empty");
  if (detail::is_tflite(bytes)) return ModelFormat::tflite;
  detail::refuse_foreign_format(bytes);
  if (detail::is_safetensors(bytes)) return ModelFormat::safetensors;
  if (bytes.starts_with("GGUF")) return ModelFormat::gguf;
  if (bytes.starts_with("PK\x03\x04")) return detail::zip_format(bytes);
  if (bytes.starts_with("\x89HDF\r\n\x1a\n")) return ModelFormat::keras_hdf5;
  if (bytes.starts_with("\xef\xbb\xbf")) return detail::text_format(bytes.substr(3));
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
    detail::fail_import("the file is UTF-16 text; save it as UTF-8");
  return detail::looks_like_text(bytes) ? detail::text_format(bytes) : detail::protobuf_format(bytes);
}

}  // namespace flopwise
