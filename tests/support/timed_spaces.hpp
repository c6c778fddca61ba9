// The two search spaces that HELP (Lee and others, NeurIPS 2021) timed on many devices, and a reader of those times.
#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "flopwise/flopwise.hpp"

namespace support::timed {

using namespace flopwise;

inline std::vector<std::string> parts_of(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream in(text);
  for (std::string part; std::getline(in, part, separator);) parts.push_back(part);
  return parts;
}

/// Ways to write the same network.
struct Spelling {
  Dim batch = 1;
  bool folded = false;  ///< biases instead of batch norms, and no channel shuffles
};

inline auto normed_convolutions(Spelling spelling) {
  return [=](Dim width, Dim window, Dim stride = 1, Dim groups = 1) {
    return [=](auto x) {
      x = x |
          Conv2D(width, window, {.stride = stride, .padding = window / 2, .groups = groups, .bias = spelling.folded});
      return spelling.folded ? x : x | BatchNorm{};
    };
  };
}

/// `choices` are 22 words such as "k5_e6", "k3_e1_g2" and "skip".
inline Graph fbnet(const std::vector<std::string>& choices, Spelling spelling) {
  const auto conv_norm = normed_convolutions(spelling);
  constexpr std::array<Dim, 7> widths{16, 24, 32, 64, 112, 184, 352};
  const auto model = [&](auto x) {
    x = x | conv_norm(16, 3) | ReLU{};
    for (std::size_t i = 0; i < choices.size(); ++i) {
      const std::string& choice = choices[i];
      const Dim before = x.shape()[1], width = widths.at((i + 3) / 4), stride = i == 5 || i == 9 || i == 17 ? 2 : 1;
      const bool same = before == width && stride == 1;
      if (choice == "skip") {
        if (!same) x = x | conv_norm(width, 1, stride) | ReLU{};
        continue;
      }
      const Dim window = choice.at(1) - '0', wide = before * (choice.at(4) - '0');
      const Dim groups = choice.ends_with("g2") ? 2 : 1, side = x.shape()[2];
      auto y = x | conv_norm(wide, 1, 1, groups) | ReLU{};
      if (groups > 1 && !spelling.folded)
        y = y | Reshape(-1, groups, wide / groups, side, side) | Permute(0, 2, 1, 3, 4) | Reshape(-1, wide, side, side);
      y = y | conv_norm(wide, window, stride, wide) | ReLU{} | conv_norm(width, 1, 1, groups);
      x = same ? x + y : y;
    }
    return x | conv_norm(1504, 1) | ReLU{} | GlobalAvgPool{} | Flatten{} | Linear(100);
  };
  return trace(model, Shape{spelling.batch, 3, 32, 32});
}

/// `cells` are the side, five depths, and twenty windows and expansions.
inline Graph once_for_all(const std::vector<std::string>& cells, Spelling spelling) {
  const auto conv_norm = normed_convolutions(spelling);
  constexpr std::array<Dim, 5> widths{24, 40, 80, 112, 160}, strides{2, 2, 2, 1, 2};
  const auto depths = parts_of(cells[1], ' '), windows = parts_of(cells[2], ' '), expansions = parts_of(cells[3], ' ');
  const auto model = [&](auto x) {
    x = x | conv_norm(16, 3, 2) | HardSwish{};
    x = x + (x | conv_norm(16, 3, 1, 16) | ReLU{} | conv_norm(16, 1));
    for (std::size_t stage = 0; stage < widths.size(); ++stage)
      for (std::size_t block = 0; block < std::stoul(depths.at(stage)); ++block) {
        const Pointwise curve = stage < 2 ? Pointwise(ReLU{}) : Pointwise(HardSwish{});
        const Dim wide = x.shape()[1] * std::stoi(expansions.at(4 * stage + block));
        auto y = x | conv_norm(wide, 1) | curve |
                 conv_norm(wide, std::stoi(windows.at(4 * stage + block)), block == 0 ? strides[stage] : 1, wide) |
                 curve;
        if (stage != 0 && stage != 2)
          y = y * (y | GlobalAvgPool{} | Conv2D((wide / 4 + 4) / 8 * 8, 1) | ReLU{} | Conv2D(wide, 1) | HardSigmoid{});
        y = y | conv_norm(widths[stage], 1);
        x = block == 0 ? y : x + y;
      }
    return x | conv_norm(960, 1) | HardSwish{} | GlobalAvgPool{} | Flatten{} | Linear(1280) | HardSwish{} |
           Linear(1000);
  };
  const Dim side = std::stoi(cells[0]);
  return trace(model, Shape{spelling.batch, 3, side, side});
}

/// "fbnet.csv" or "ofa.csv".
class Table {
 public:
  explicit Table(const std::filesystem::path& path) {
    std::ifstream file(path);
    std::string line;
    if (!std::getline(file, line)) throw Error("cannot read " + path.string());
    const std::ptrdiff_t described = line.starts_with("blocks") ? 1 : 4;
    devices = parts_of(line, ',');
    devices.erase(devices.begin(), devices.begin() + described);
    seconds.resize(devices.size());
    while (std::getline(file, line)) {
      const std::vector<std::string> cells = parts_of(line, ',');
      networks_.emplace_back(cells.begin(), cells.begin() + described);
      for (std::size_t d = 0; d < devices.size(); ++d)
        seconds[d].push_back(std::stod(cells.at(networks_[0].size() + d)) / 1e3);
    }
  }

  [[nodiscard]] std::size_t size() const { return networks_.size(); }
  [[nodiscard]] Graph graph(std::size_t row, Spelling spelling = {}) const {
    const std::vector<std::string>& cells = networks_.at(row);
    return cells.size() == 1 ? fbnet(parts_of(cells[0], ' '), spelling) : once_for_all(cells, spelling);
  }

  std::vector<std::string> devices;
  std::vector<std::vector<double>> seconds;  ///< by device, then by row

 private:
  std::vector<std::vector<std::string>> networks_;
};

}  // namespace support::timed
