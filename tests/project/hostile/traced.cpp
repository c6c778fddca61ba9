// Linked with firmware.cpp: a definition that is not inline would be there twice.
#include "network.hpp"

using namespace flopwise;

int main() {
  if (!fits(8, network_macs(8)) || fits(9, network_macs(8))) return 1;
  if (fits(0, network_macs(8))) return 2;
  return trace(network(8), Shape{1, 1, 32, 32}).total().macs == network_macs(8) ? 0 : 3;
}
