// Code Lock Algorithm (A. Dik). Each coordinate is a lock of decimal discs. A new lock is a copy of
// a good one, or is put together disc by disc from many, with now and then a disc turned at random.
#include <cmath>

#include "optimize/optimizer.hpp"
#include "optimize/pool.hpp"

namespace nt::optimize {
namespace {

class Cla final : public Optimizer {
 public:
  explicit Cla(Setup& setup)
      : Optimizer(setup, 100),
        discs_(setup.count("discs", 8, 1, 15)),
        copy_(static_cast<std::uint64_t>(setup.probability("copy", 0.8) * 0x1p32)),
        rotate_(static_cast<std::uint64_t>(setup.probability("rotate", 0.03) * 0x1p32)),
        highest_(std::pow(10.0, double(discs_)) - 1),
        locks_(candidates_.size()),
        to_mix_(candidates_.size()),
        pool_(population_, dimensions()) {}

 private:
  // A lock carries its snapped value, so that a copy, the usual move, costs no arithmetic.
  struct Lock {
    std::uint64_t digits;  // four bits each, the most significant lowest
    double value;
  };
  struct Cell {
    std::uint32_t index, coordinate;
  };

  template <class Digit>
  Lock assemble(std::size_t j, Digit digit_at) const {
    std::uint64_t digits = 0;
    std::int64_t number = 0;
    for (std::size_t shift = 0; shift < 4 * discs_; shift += 4) {
      const std::uint64_t digit = digit_at(shift);
      digits |= digit << shift;
      number = number * 10 + static_cast<std::int64_t>(digit);
    }
    return {digits, box_.snap(j, box_.lower[j] + box_.width(j) * (double(number) / highest_))};
  }

  void scatter(Random random) override {
    for (std::size_t cell = 0; cell < locks_.size(); ++cell) {
      locks_[cell] = assemble(cell % dimensions(), [&](std::size_t) { return random.below(10); });
      candidates_[cell] = locks_[cell].value;
    }
    for (std::size_t j = 0; j < start_.size(); ++j) {
      const double share = box_.width(j) > 0 ? (start_[j] - box_.lower[j]) / box_.width(j) : 0;
      locks_[j] = {0, start_[j]};
      auto number = static_cast<std::uint64_t>(share * highest_ + 0.5);
      for (std::size_t disc = 0; disc < discs_; ++disc, number /= 10) {
        locks_[j].digits = locks_[j].digits << 4 | number % 10;
      }
    }
  }

  // 32 random bits times the size of the pool give a member in the high half of the product, and
  // leave a uniform fraction in the low half, which decides what to do with it.
  void move(Random random) override {
    const std::uint64_t members = pool_.size(), copy = copy_, rotate = rotate_;
    const std::size_t width = dimensions();
    const Lock* pool = pool_.rows();
    Lock* locks = locks_.data();
    double* candidates = candidates_.data();

    // Copying every lock and listing those to mix avoids a branch that cannot be predicted.
    Cell* end = to_mix_.data();
    for (std::uint32_t cell = 0, j = 0; cell < locks_.size(); ++cell) {
      const std::uint64_t draw = (random.bits() >> 32) * members;
      locks[cell] = pool[(draw >> 32) * width + j];
      candidates[cell] = locks[cell].value;
      *end = {cell, j};
      end += std::uint32_t(draw) >= copy;
      j = j + 1 == width ? 0 : j + 1;
    }
    for (const Cell* cell = to_mix_.data(); cell != end; ++cell) {
      const Lock* column = pool + cell->coordinate;
      std::uint64_t bits = 0;
      locks[cell->index] = assemble(cell->coordinate, [&](std::size_t shift) -> std::uint64_t {
        bits = shift % 8 == 0 ? random.bits() : bits >> 32;
        const std::uint64_t draw = std::uint32_t(bits) * members;
        if (std::uint32_t(draw) < rotate) return random.below(10);
        return column[(draw >> 32) * width].digits >> shift & 15;
      });
      candidates[cell->index] = locks[cell->index].value;
    }
  }

  void revise(std::span<const double> values) override { pool_.add(locks_, values); }
  void method_state(StateArchive& archive) override { archive(locks_, pool_); }

  const std::size_t discs_;
  const std::uint64_t copy_, rotate_;  // probabilities, in units of 2^-32
  const double highest_;               // the number on a lock of all nines
  std::vector<Lock> locks_;            // (population, dimensions)
  std::vector<Cell> to_mix_;
  Pool<Lock> pool_;
};

}  // namespace

std::unique_ptr<Optimizer> make_cla(Setup& setup) { return std::make_unique<Cla>(setup); }

}  // namespace nt::optimize
