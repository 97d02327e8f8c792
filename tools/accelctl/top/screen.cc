#include "tools/accelctl/top/screen.h"

// This folder is compiled as one file, where macros such as erase() and move() would break code.
#define NCURSES_NOMACROS
#include <curses.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>

// From <term.h>, which would also define `lines`, `columns` and hundreds more.
extern "C" {
struct term;
extern term* cur_term;
int setupterm(const char* name, int fd, int* error);
int del_curterm(term* terminal);
}

namespace accelstat::top {
namespace {

constexpr int kTickMs = 100;

volatile std::sig_atomic_t ending_signal = 0;

void CatchEndingSignals() {
  struct sigaction action {};
  action.sa_handler = [](int number) { ending_signal = number; };
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaction(number, &action, nullptr);
}

bool StartColors() {
  const char* refused = std::getenv("NO_COLOR");
  if ((refused != nullptr && *refused != '\0') || !has_colors()) return false;
  start_color();
  const short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
  for (const int color : {COLOR_RED, COLOR_GREEN, COLOR_YELLOW, COLOR_CYAN}) {
    init_pair(static_cast<short>(color), static_cast<short>(color), background);
  }
  return true;
}

void SetStyle(Style style, bool colors) {
  struct Look {
    attr_t attributes;
    short pair;
  };
  // In the order of Style.
  static constexpr Look kLooks[] = {{A_NORMAL, 0},
                                    {A_BOLD, 0},
                                    {A_DIM, 0},
                                    {A_REVERSE, 0},
                                    {A_NORMAL, COLOR_GREEN},
                                    {A_BOLD, COLOR_YELLOW},
                                    {A_BOLD, COLOR_RED},
                                    {A_NORMAL, COLOR_CYAN}};
  const Look look = kLooks[static_cast<size_t>(style)];
  attr_set(look.attributes, colors ? look.pair : short{0}, nullptr);
}

void Draw(const Page& page, bool colors) {
  werase(stdscr);
  int row = 0;
  for (const Line& line : page.lines) {
    wmove(stdscr, row++, 0);
    for (const Span& span : line) {
      SetStyle(span.style, colors);
      addstr(span.text.c_str());
    }
  }
  refresh();
}

void Press(int key, const Page& page, View& view) {
  const auto scroll_by = [&](int64_t rows) {
    view.first_user = static_cast<int>(std::clamp<int64_t>(view.first_user + rows, 0, INT32_MAX));
  };
  if (key == KEY_DOWN || key == 'j') scroll_by(1);
  if (key == KEY_UP || key == 'k') scroll_by(-1);
  if (key == KEY_NPAGE || key == ' ') scroll_by(page.user_rows);
  if (key == KEY_PPAGE) scroll_by(-page.user_rows);
  if (key == KEY_END || key == 'G') view.first_user = INT32_MAX;
  if (key == KEY_HOME || key == 'g') view.first_user = 0;
  if (key == ']') ++view.first_device;
  if (key == '[') --view.first_device;
  if (key == 'p') {
    view.only_processes = !view.only_processes;
    view.first_user = 0;
  }
  if (key == 'L' - '@') clearok(curscr, true);
  const Order before = view.order;
  if (key == 'r') view.order.reversed = !view.order.reversed;
  for (size_t i = 0; i < kSortNames.size(); ++i) {
    if (key == kSortNames[i][0]) view.order = {static_cast<SortKey>(i)};
  }
  if (view.order != before) view.first_user = 0;
}

int Interact(const Sampler& sampler, View view, bool colors) {
  UserNames names;
  Sampler::Latest shown;
  Rows rows;
  Page page;
  while (ending_signal == 0) {
    const int key = getch();
    if (key == 'q' || key == 'Q') return 0;
    Press(key, page, view);
    view.width = COLS;
    view.height = LINES;
    const Sampler::Latest latest = sampler.latest();
    if (latest.sample != shown.sample || view.order != page.view.order) {
      rows = SortUsers(*latest.sample, view.order, names);
    }
    if (key != ERR || latest != shown || view != page.view) {
      shown = latest;
      page = LayOut(*shown.sample, rows, shown.trouble, view,
                    [&](int64_t uid) { return names.Of(uid); });
      view = page.view;
      Draw(page, colors);
    }
    // Also watch for a hang-up, since SIGHUP reaches only some of a terminal's processes.
    pollfd input{STDIN_FILENO, POLLIN, 0};
    poll(&input, 1, key == ERR ? kTickMs : 0);
    if ((input.revents & ~POLLIN) != 0) return 128 + SIGHUP;
  }
  return 128 + ending_signal;
}

}  // namespace

bool HasScreen() {
  int error = 0;
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0 ||
      setupterm(nullptr, STDOUT_FILENO, &error) != OK) {
    return false;
  }
  const bool moves = tigetstr("cup") != nullptr;
  del_curterm(cur_term);
  return moves;
}

absl::StatusOr<int> RunScreen(const Sampler& sampler, View view) {
  CatchEndingSignals();
  SCREEN* screen = newterm(nullptr, stdout, stdin);
  if (screen == nullptr) return Invalid("cannot use this terminal; check $TERM, or give --once");
  cbreak();
  noecho();
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(kTickMs);
  curs_set(0);
  const int status = Interact(sampler, view, StartColors());
  endwin();
  delscreen(screen);
  return status;
}

}  // namespace accelstat::top
