// A .pt2 archive: the text of its program, and where its weights lie.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwise/import/io/proto.hpp"
#include "flopwise/import/io/zip_archive.hpp"
#include "flopwise/import/lower/lazy_constant.hpp"
#include "flopwise/import/lower/missing_sizes.hpp"
#include "flopwise/import/torch/pt2/aliasing.hpp"
#include "flopwise/import/torch/pt2/schema.hpp"

namespace flopwise::detail::aten::pt2 {

/// A tensor among the raw bytes of a member. Several may lie in one.
struct Payload {
  std::shared_ptr<const ZipArchive> archive;
  std::string member;
  ScalarType scalar;
  Strided places{};
  Dim offset = 0;  ///< In elements.

  /// Equal for two names of one tensor.
  [[nodiscard]] std::string identity() const {
    return member + ' ' + dims_text(places.sizes) + ' ' + dims_text(places.strides) + ' ' + std::to_string(offset);
  }

  /// The values in row-major order. The two parts of a complex number make a last axis.
  [[nodiscard]] Constant load() const {
    auto [sizes, strides] = places;
    const Dim parts = scalar.complex ? 2 : 1, width = scalar.encoding.bits / 8;
    for (Dim& stride : strides) stride = product(stride, parts);
    if (scalar.complex) sizes.push_back(2), strides.push_back(1);
    Constant values{scalar.encoding.kind(), sizes};
    const Dim count = element_count(sizes);
    if (count == 0) return values;
    Dim extent = 1;
    for (std::size_t i = 0; i < sizes.size(); ++i) extent = plus(extent, product(sizes[i] - 1, strides[i]));
    const std::string bytes = archive->bytes(member, static_cast<std::uint64_t>(product(offset, parts * width)),
                                             static_cast<std::uint64_t>(product(extent, width)));
    if (count > std::max(extent, largest_constant)) fail_import(in_quotes(member) + " repeats its values too often");
    Dims index(sizes.size());
    for (Dim done = 0, at = 0; done < count; ++done) {
      const std::string_view element =
          std::string_view(bytes).substr(static_cast<std::size_t>(at * width), static_cast<std::size_t>(width));
      push_decoded(values, little_endian(element), scalar.encoding);
      for (std::size_t axis = sizes.size(); axis-- > 0; index[axis] = 0) {
        if (++index[axis] < sizes[axis]) {
          at += strides[axis];
          break;
        }
        at -= (sizes[axis] - 1) * strides[axis];
      }
    }
    return values;
  }
};

/// Since PyTorch 2.8 the members lie in one folder, with the program in `models/`. Before, they were at the top.
class Archive {
 public:
  explicit Archive(const std::filesystem::path& path)
      : zip_(std::make_shared<const ZipArchive>(path, ArchiveKind{".pt2", "models/model.json"})) {
    if (zip_->size_of(old_program)) return;
    const std::vector<std::string> members = zip_->names();
    if (!members.empty()) root_ = members[0].substr(0, members[0].find('/') + 1);
    const std::string folder = root_ + "models/";
    std::vector<std::string> models;
    for (const std::string& member : members)
      if (member.starts_with(folder) && member.ends_with(".json"))
        models.push_back(member.substr(folder.size(), member.size() - folder.size() - 5));
    if (models.empty()) refuse_without_program(members);
    if (models.size() > 1)
      fail_import("the archive holds " + std::to_string(models.size()) +
                  " programs; unzip it and count one of those in models/");
    model_ = models[0];
    program_ = folder + model_ + ".json";
    if (zip_->size_of(root_ + "byteorder") && zip_->text(root_ + "byteorder", "byteorder") != "little") return;
    weights_ = table("weights");
    constants_ = table("constants");
  }

  [[nodiscard]] std::string program() const { return zip_->text(program_, "the exported program"); }

  /// Nothing for a tensor that is pickled, as all were before PyTorch 2.9, or that had no values, as on the meta
  /// device.
  [[nodiscard]] std::optional<Payload> payload(const std::string& name) const {
    const bool is_weight = weights_.contains(name);
    const Json& entry = json_member(is_weight ? weights_ : constants_, name.c_str());
    if (entry.is_null() || integer_of(field(entry, "use_pickle")) != 0) return std::nullopt;
    const Json& tensor = field(entry, "tensor_meta");
    constexpr std::int64_t strided_layout = 7;
    Payload found{zip_, root_ + (is_weight ? "data/weights/" : "data/constants/") + text_of(field(entry, "path_name")),
                  scalar_type(field(tensor, "dtype"))};
    if (zip_->size_of(found.member) == 0U || integer_of(field(tensor, "layout")) != strided_layout) return std::nullopt;
    found.places = {numbers(field(tensor, "sizes")), numbers(field(tensor, "strides"))};
    found.offset = integer_of(field(field(tensor, "storage_offset"), "as_int"));
    if (found.places.sizes.size() != found.places.strides.size())
      refuse_malformed(in_quotes(name) + " does not have a stride for each axis");
    return found;
  }

 private:
  static constexpr const char* old_program = "serialized_exported_program.json";

  [[noreturn]] static void refuse_without_program(const std::vector<std::string>& members) {
    const auto is_compiled = [](const std::string& name) {
      return name.find("data/aotinductor/") != std::string::npos;
    };
    if (std::ranges::any_of(members, is_compiled))
      fail_import(
          "the file is an AOTInductor package, which holds compiled code but no graph; save the exported "
          "program with torch.export.save");
    fail_import("the archive holds no exported program; write one with torch.export.save");
  }

  [[nodiscard]] Json table(const std::string& kind) const {
    const std::string member = root_ + "data/" + kind + '/' + model_ + '_' + kind + "_config.json";
    if (!zip_->size_of(member)) return {};
    const std::string subject = "the table of " + kind;
    Json all = parse_json(zip_->text(member, subject), subject, {16, subject + " nests too deeply"});
    return field(all, "config");
  }

  static Dims numbers(const Json& sizes) {
    Dims all;
    for (const Json& size : axes_in(sizes)) all.push_back(integer_of(field(size, "as_int")));
    return all;
  }

  std::shared_ptr<const ZipArchive> zip_;
  std::string root_, model_, program_ = old_program;
  Json weights_, constants_;
};

}  // namespace flopwise::detail::aten::pt2
