#include "daemon/faces/long_texts.h"

namespace accelstat {

void LongTexts::Render(const Attribute& file, std::shared_ptr<Budget> budget, OnText done) {
  Waiter waiter{std::move(budget), std::move(done)};
  const auto found = open_.find(&file);
  if (found == open_.end()) return Start(file, {std::move(waiter)});
  Rendering& rendering = found->second;
  (rendering.version == file.version() ? rendering.waiters : rendering.later)
      .push_back(std::move(waiter));
}

void LongTexts::Start(const Attribute& file, std::vector<Waiter> waiters) {
  open_[&file] = {.append = file.pieces(),
                  .version = file.version(),
                  .began = Clock::now(),
                  .waiters = std::move(waiters)};
  AddPieceSoon(file);
}

void LongTexts::AddPieceSoon(const Attribute& file) {
  asio::post(loop_, [this, &file] { AddPiece(file); });
}

void LongTexts::AddPiece(const Attribute& file) {
  Rendering& rendering = open_.at(&file);
  const Clock::time_point start = Clock::now();
  const bool more = rendering.append(rendering.text);
  if (Budget* budget = rendering.waiters.front().budget.get()) turns_.Charge(*budget, start);
  if (more) return AddPieceSoon(file);

  Rendering ended = std::move(open_.extract(&file).mapped());
  ended.append = nullptr;  // It holds a copy of the table.
  const Text text = file.Share(std::move(ended.text), ended.version);
  if (!ended.later.empty()) Start(file, std::move(ended.later));
  for (const Waiter& waiter : ended.waiters) waiter.done(text, ended.began);
}

void LongTexts::Drain() {
  while (!open_.empty()) AddPiece(*open_.begin()->first);
}

}  // namespace accelstat
