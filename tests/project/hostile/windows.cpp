// Counts each model that the arguments name, on Windows, and prints figures as `flopwise --statistics` does.
// With `--through FILE` before it, a model is exported to that file, and counted from there.
#include <windows.h>

#include <flopwise/export.hpp>
#include <flopwise/import.hpp>
#include <iostream>

#include "network.hpp"

using namespace flopwise;

static_assert(cost(network(8), Shape{1, 1, 32, 32}).macs == network_macs(8));

// Only the wide arguments can hold every name of a file.
int wmain(int count, wchar_t** arguments) {
  if (cost(network(count), Shape{1, 1, 32, 32}).macs != network_macs(count)) return 1;
  std::filesystem::path copy;
  for (int i = 1; i < count; ++i) {
    if (std::wstring_view(arguments[i]) == L"--through" && i + 1 < count) {
      copy = arguments[++i];
      continue;
    }
    try {
      Graph graph = import_model(arguments[i]);
      if (!copy.empty()) {
        static_cast<void>(export_onnx(graph, copy));
        graph = import_model(std::exchange(copy, {}));
      }
      const auto total = graph.total();
      std::cout << "flops=" << total.flops() << "\nmacs=" << total.macs << "\nparams=" << total.params
                << "\nbytes_read=" << total.bytes_read << "\nweight_bytes=" << total.weight_bytes << '\n';
    } catch (const Error& error) {
      std::cout << error.what() << '\n';
    }
  }
  return 0;
}
