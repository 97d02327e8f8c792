#pragma once

#include <map>

#include "daemon/identity/turns.h"
#include "driver/device/attribute.h"

namespace accelstat {

using Text = std::shared_ptr<const std::string>;

// Makes long files' texts in pieces, between which the loop serves others. All who ask for a file
// meanwhile share one more rendering, however many they are.
class LongTexts {
 public:
  // Also gets the instant that the text shows.
  using OnText = std::function<void(const Text&, Clock::time_point)>;

  LongTexts(Loop& loop, Turns& turns) : loop_(loop), turns_(turns) {}

  // Whether Attribute::Text would hold the loop up.
  static bool Needed(const Attribute& file) {
    return file.is_long && file.is_long() && !file.Current();
  }

  // `done` is called later, with a text no older than this call. The time is charged to `budget`,
  // if there is one.
  void Render(const Attribute& file, std::shared_ptr<Budget> budget, OnText done);
  // At shutdown: ends every rendering now.
  void Drain();

 private:
  struct Waiter {
    std::shared_ptr<Budget> budget;
    OnText done;
  };
  struct Rendering {
    Attribute::Pieces append;
    std::string text;
    uint64_t version = 0;
    Clock::time_point began;
    std::vector<Waiter> waiters;
    std::vector<Waiter> later;  // They came once the file had changed.
  };

  void Start(const Attribute& file, std::vector<Waiter> waiters);
  void AddPiece(const Attribute& file);
  void AddPieceSoon(const Attribute& file);

  Loop& loop_;
  Turns& turns_;
  std::map<const Attribute*, Rendering> open_;
};

}  // namespace accelstat
