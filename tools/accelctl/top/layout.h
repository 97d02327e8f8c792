// What the screen shows for a sample. It does no input or output.
#pragma once

#include <functional>

#include "tools/accelctl/top/line.h"
#include "tools/accelctl/top/users.h"

namespace accelstat::top {

struct View {
  int width = 80;
  std::optional<int> height;  // Empty for a plain frame, which has everything and no keys.
  bool unicode = false;
  Order order;
  int first_device = 0;
  int first_user = 0;  // Or process.
  bool only_processes = false;

  bool operator==(const View&) const = default;
};

struct Page {
  std::vector<Line> lines;
  View view;          // As asked for, but scrolled no further than there is something to show.
  int user_rows = 0;  // Of the table that scrolls.
};

using NameOfUid = std::function<std::string(int64_t uid)>;

// `name` is called only for the rows that fit.
Page LayOut(const Sample& sample, const Rows& rows, const std::string& trouble, View view,
            const NameOfUid& name);

}  // namespace accelstat::top
