// From signals to positions, for a whole block of samples at once.
#pragma once

#include <cstdint>

namespace nt::mlp {

// What a candidate does in a block. Bit i stands for sample i. A `Word` is 64 bits, or a vector of
// such words with one for each candidate.
template <class Word>
struct Trading {
  Word longs = Word(0), shorts = Word(0);  // the position held in this sample
  Word entries = Word(0);                  // it opens at this sample
  Word exits = Word(0);                    // the position held in the sample before it closes

  // Moves on to the next block.
  void follow(Word buys, Word sells, std::uint64_t present, std::uint64_t session_starts) {
    const Word buy = buys & Word(present), sell = sells & Word(present);
    const Word same_session(~session_starts), keep = same_session & ~(buy | sell);
    // A side is held from its signal for as long as `keep` lasts, just as a carry runs through a
    // sum. So this says for each sample whether the side was held in the sample before it.
    const auto held_before = [&](Word signal, Word last_block) {
      return ((signal | keep) + signal + (last_block >> 63)) ^ keep;
    };
    const Word was_long = held_before(buy, longs), was_short = held_before(sell, shorts);
    longs = buy | (keep & was_long);
    shorts = sell | (keep & was_short);
    const Word stays = same_session & ((longs & was_long) | (shorts & was_short));
    entries = (longs | shorts) ^ stays;
    exits = (was_long | was_short) ^ stays;
  }
};

}  // namespace nt::mlp
