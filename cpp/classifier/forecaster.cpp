#include "classifier/forecaster.hpp"

#include <algorithm>
#include <limits>

namespace nt::classifier {

int signal_of(const Chances& chances, std::optional<double> threshold) {
  const auto [neither, buy, sell] = chances;
  const float likelier = std::max(buy, sell);
  const bool strong = threshold ? likelier >= *threshold : likelier > neither;
  return strong ? (buy > sell) - (sell > buy) : 0;
}

Forecaster::Forecaster(Inputs inputs, Scaling scaling, std::shared_ptr<ops::Forward> network,
                       std::optional<double> threshold)
    : inputs_(std::move(inputs)),
      scaling_(std::move(scaling)),
      network_(std::move(network)),
      threshold_(threshold) {
  require(network_ && !network_->input().empty() &&
              network_->input().size() % inputs_.width() == 0 &&
              network_->output().size() == chances_.size(),
          "The network does not fit the inputs.");
  window_.resize(network_->input().size());
  chances_.fill(std::numeric_limits<float>::quiet_NaN());
}

int Forecaster::update(const ClosedBar& bar) {
  const std::size_t width = inputs_.width();
  float* const newest =
      std::copy(window_.data() + width, window_.data() + window_.size(), window_.data());
  filled_ = inputs_.update(bar, newest) ? std::min(filled_ + width, window_.size()) : 0;
  if (!ready()) return side_;
  scaling_.apply(window_, network_->input());
  network_->run();
  std::ranges::copy(network_->output(), chances_.begin());
  if (const int side = signal()) side_ = side;
  return side_;
}

}  // namespace nt::classifier
