// Energy from a table of prices.
#pragma once

#include <array>
#include <string>

#include "flopwise/model/measured_op.hpp"

namespace flopwise {

/// What one operation takes, in joules or any other unit. One that is not given takes as much as a MAC.
struct OperationPrices {
  double mac = 0;
  double add = mac, multiply = mac, divide = mac, compare = mac, transcendental = mac;
};

/// What one byte takes, of `Cost::bytes_read` and `Cost::bytes_written`. Writing is as reading unless it is given.
struct BytePrices {
  double read = 0;
  double written = read;
};

/// The measure of energy: `EnergyTable({.read = 1e-12}).with(ElementType::int8, {.mac = 0.2e-12})`. An op's arithmetic
/// is priced in its `OperandTypes::arithmetic()`. Arithmetic in a type that has no prices is an error.
class EnergyTable {
 public:
  constexpr explicit EnergyTable(const BytePrices& bytes) : bytes_(bytes) {
    require_price(bytes.read);
    require_price(bytes.written);
  }

  /// This table with prices for one more type.
  [[nodiscard]] constexpr EnergyTable with(ElementType type, const OperationPrices& prices) const {
    const OperationPrices& p = prices;
    for (const double price : std::array{p.mac, p.add, p.multiply, p.divide, p.compare, p.transcendental})
      require_price(price);
    EnergyTable table = *this;
    table.rows_[detail::type_slot(type)] = {prices, true};
    return table;
  }

  template <class T>
  FLOPWISE_INLINE constexpr double operator()(const MeasuredOp<T>& op) const {
    const Row& row = rows_[detail::type_slot(op.types.arithmetic())];
    double energy = 0;
    const auto charge = [&](const Count& count, double price) FLOPWISE_INLINE_LAMBDA {
      if (count == 0) return;
      if (!row.given) unpriced(op.types.arithmetic(), op.name());
      energy += count.to_double() * price;
    };
    charge(op.cost.macs, row.prices.mac);
    charge(op.cost.adds, row.prices.add);
    charge(op.cost.multiplies, row.prices.multiply);
    charge(op.cost.divides, row.prices.divide);
    charge(op.cost.compares, row.prices.compare);
    charge(op.cost.transcendentals, row.prices.transcendental);
    return energy + op.cost.bytes_read.to_double() * bytes_.read + op.cost.bytes_written.to_double() * bytes_.written;
  }

 private:
  struct Row {
    OperationPrices prices;
    bool given = false;
  };

  static constexpr void require_price(double price) {
    if (!(price >= 0 && price < 1e300)) detail::fail("a price of energy must be a number that is not negative");
  }

  [[noreturn]] FLOPWISE_COLD static void unpriced(ElementType type, std::string_view op) {
    detail::fail("the energy table has no prices for " + std::string(name_of(type)) + ", in which " + std::string(op) +
                 " computes");
  }

  BytePrices bytes_;
  std::array<Row, detail::type_slots> rows_{};
};

}  // namespace flopwise
