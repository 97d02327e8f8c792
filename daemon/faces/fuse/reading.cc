#include "daemon/faces/fuse/reading.h"

#include "proto/base/usdt.h"

namespace accelstat {
namespace {

using std::chrono::milliseconds;

// How long a reader may get an earlier text in place of a current one of another length.
// docs/reference/files.md has the cases.
constexpr Clock::duration kUntilOpen = milliseconds(200);   // Also from an open to its fstat.
constexpr Clock::duration kUntilRead = Promises::kKeptFor;  // tar may wait for its pipe in between.
constexpr Clock::duration kBriefly = milliseconds(50);

constexpr size_t kMaxFilesSearched = 64;

// Reuses a long text that was rendered while this request waited. Otherwise every request in a
// queue would find a newer report and render the text again.
Text RenderedSince(const Call& call, Clock::time_point asked) {
  const auto found = call.fs().rendered.find(call.node().attribute);
  if (found == call.fs().rendered.end() || found->second.at < asked) return nullptr;
  return found->second.text.lock();
}

using UseText = std::function<void(const Text&)>;

void NoteRendered(const Call& call, const Text& text, Clock::time_point at) {
  if (text->size() <= kPageBytes || call.node().per_viewer()) return;
  call.fs().rendered[call.node().attribute] = {text, at};
  call.fs().promises.KeepIfLong(text);
}

void Render(const Call& call, const UseText& use) {
  const Attribute& attribute = *call.node().attribute;
  if (!LongTexts::Needed(attribute)) {
    const Text text = attribute.Text(call.viewer());
    NoteRendered(call, text, Clock::now());
    return use(text);
  }
  const Services& services = call.fs().services;
  services.long_texts.Render(attribute, call.budget().shared_from_this(),
                             [&services, call, use](const Text& text, Clock::time_point at) {
                               NoteRendered(call, text, at);
                               services.turns.Run(call.budget(), [use, text] { use(text); });
                             });
}

// Calls `use` with the file's current text, in one of the caller's turns. If the firmware does not
// answer, the text shows the last totals known.
void WithText(const Call& call, UseText use) {
  Turns& turns = call.fs().services.turns;
  turns.Run(call.budget(), [&turns, call, use = std::move(use), asked = Clock::now()] {
    const Tree::Node& node = call.node();
    if (const Text text = RenderedSince(call, asked)) return use(text);
    Sampler& sampler = node.device->sampler();
    if (sampler.CanAnswer(node.attribute->freshness)) return Render(call, use);
    sampler.Refresh(node.attribute->freshness, [&turns, call, use](const absl::Status&) {
      // Render now: all who waited for this report must see it before a read resets the file.
      if (call.node().attribute->after_read) return Render(call, use);
      turns.Run(call.budget(), [call, use, fresh = Clock::now()] {
        if (const Text text = RenderedSince(call, fresh)) return use(text);
        Render(call, use);
      });
    });
  });
}

Text SameLengthAs(const Text& earlier, const Text& current) {
  return earlier && earlier->size() != current->size() ? earlier : current;
}

// A stat does not say which open file it is for. These are the candidates, oldest first.
struct OnInode {
  std::vector<OpenFile*> own;  // Of the caller's uid: those unread, or last used by its thread.
  size_t all = 0;
};

OnInode FilesOnInode(const Call& call) {
  OpenFiles& files = call.fs().files;
  OnInode found;
  for (auto next = std::make_reverse_iterator(files.lower_bound({call.inode() + 1, 0}));
       next != files.rend() && next->first.first == call.inode() && found.all < kMaxFilesSearched;
       ++next, ++found.all) {
    OpenFile& file = next->second;
    if (file.uid() == call.budget().uid() && (file.unread() || file.thread == call.thread())) {
      found.own.insert(found.own.begin(), &file);
    }
  }
  return found;
}

// The text whose size a stat must report: that of a file that was just opened, or just read for the
// first time (tar stats it again then). Null if there is none.
Text TextInUse(const Call& call, const OnInode& files) {
  Text others;
  for (const OpenFile* file : files.own) {
    if (file->snapshots > 1) continue;
    Text text = file->seen.Within(file->unread() ? kUntilOpen : kBriefly, call.budget());
    if (text && file->thread == call.thread()) return text;
    if (!others) others = std::move(text);
  }
  if (others || call.thread() != 0) return others;
  // Callers without a pid share one promise, so none may replace it while it is recent.
  const Promise* promise = call.promise();
  return promise != nullptr ? promise->seen.Within(kUntilOpen, call.budget()) : nullptr;
}

void NoteSizeTold(const Call& call, const OnInode& files, const Text& text) {
  Promise* promise = call.promise();
  if (promise == nullptr || call.thread() != 0 ||
      promise->seen.Within(kUntilOpen, call.budget()) != text) {
    promise = &call.fs().promises.Make(call.key(), call.budget(), text);
  }
  promise->size_told = true;
  for (OpenFile* file : files.own) {
    const bool is_callers = file->thread == call.thread() && call.thread() != 0;
    if (is_callers) promise->size_told = false;  // An fstat does not affect the next open.
    if (!is_callers && file->size_told && file->seen.Within(kUntilOpen, call.budget())) continue;
    if (file->seen.Within(kUntilOpen, call.budget()) != text) file->seen = {text, call.budget()};
    file->size_told = true;
  }
}

// Other readers rely on the inode's size, so it changes only for lseek or for a sole reader.
void ResizeInodeOrNot(const Call& call, const OnInode& files, const Text& text, bool seeking) {
  FileSystem& fs = call.fs();
  if (fs.inodes.Size(call.inode()) == text->size()) return;
  OpenFile* lone = files.all == 1 && files.own.size() == 1 ? files.own[0] : nullptr;
  const bool follows =
      lone != nullptr && lone->thread == call.thread() && lone->unread() && lone->fits_inode;
  if (follows) lone->fits_inode = lone->Hold(text);
  if (follows || seeking) return fs.inodes.Spoil(call.inode());
  // After this notice the kernel passes our answer to the caller, but does not keep it.
  fuse_lowlevel_notify_inval_inode(fs.session, call.inode(), -1, 0);
}

// With a size of 0, sendfile would take the file for empty without asking us. Storing a byte is the
// only way to raise the size. It goes at a large offset, where no read can hold the page's lock.
void RaiseEmptyInode(const Call& call) {
  char byte = 0;
  fuse_bufvec data{.count = 1, .buf = {{.size = 1, .mem = &byte}}};
  call.fs().inodes.Spoil(call.inode());
  fuse_lowlevel_notify_store(call.fs().session, call.inode(), 1 << 30, &data, FUSE_BUF_NO_SPLICE);
}

void ReplyWithPart(const Call& call, std::string_view text, size_t size, size_t offset) {
  const std::string_view part = text.substr(std::min(offset, text.size()), size);
  fuse_reply_buf(call.request(), part.data(), part.size());
}

void NoteRead(const Call& call, const Text& text) {
  ACCEL_PROBE(file_read_done, call.request(), call.budget().uid(), text->size());
  const Tree::Node& node = call.node();
  node.device->NoteRead(*node.attribute);
  if (node.attribute->after_read) call.budget().NoteChange();
}

// Fills the page cache, which needs a text of the inode's size. A file opened without a lookup
// (through /proc or a bind mount) may have none; EINVAL then makes programs fall back on read.
void ReadForCache(const Call& call, OpenFile& file, size_t size, size_t offset) {
  if (!file.fits_inode) return call.Refuse(EINVAL);
  file.cached = true;
  if (offset == 0) {
    ACCEL_PROBE(file_read_start, call.request(), call.budget().uid(), call.node().name.c_str());
    NoteRead(call, file.text());
  }
  ReplyWithPart(call, *file.text(), size, offset);
}

void TakeSnapshot(const Call& call, OpenFile& file, size_t size, size_t offset) {
  ACCEL_PROBE(file_read_start, call.request(), call.budget().uid(), call.node().name.c_str());
  WithText(call, [call, &file, size, offset](const Text& current) {
    Text told = file.size_told ? file.seen.Within(kUntilRead, call.budget()) : nullptr;
    // A reader that asks for more than the size it was told usually reads to the end anyway.
    if (told && size > told->size()) told = file.seen.Within(kBriefly, call.budget());
    const Text text = SameLengthAs(told, current);
    if (!file.Hold(text)) return call.Refuse(ENOMEM);
    // tail reads up to the size that it was told, and may then go back to the start twice.
    const bool like_tail = file.snapshots == 0 && told && offset + size == told->size();
    file.rereads_left = like_tail ? 2 : 0;
    ++file.snapshots;
    NoteRead(call, text);
    file.seen = {text, call.budget()};
    file.size_told = false;
    ReplyWithPart(call, *text, size, offset);
  });
}

bool KeepsSnapshot(const Call& call, OpenFile& file, size_t offset) {
  if (file.snapshots == 0 || !file.text()) return false;
  if (offset != 0) return true;
  if (file.size_told || file.rereads_left == 0) return false;
  --file.rereads_left;
  return file.seen.Within(kBriefly, call.budget()) != nullptr;
}

}  // namespace

void StatFile(const Call& call, bool seeking) {
  WithText(call, [call, seeking](const Text& current) {
    const OnInode files = FilesOnInode(call);
    const Text text = SameLengthAs(TextInUse(call, files), current);
    NoteSizeTold(call, files, text);
    ResizeInodeOrNot(call, files, text, seeking);
    const struct stat info = call.fs().Stat(Inodes::NodeOf(call.inode()), text->size());
    fuse_reply_attr(call.request(), &info, 0);
  });
}

void AcceptOpen(const Call& call, fuse_file_info file, const Opening& opening) {
  FileSystem& fs = call.fs();
  absl::StatusOr<Lease> lease = call.budget().Take({price::kOpenFile});
  if (!lease.ok()) return call.Refuse(ENOMEM);
  file.fh = ++fs.last_handle;
  const auto entry =
      fs.files
          .try_emplace({call.inode(), file.fh}, call.budget().shared_from_this(), *std::move(lease))
          .first;
  if (opening.text) {
    OpenFile& open = entry->second;
    open.fits_inode = open.Hold(opening.text) && opening.fits_inode;
    open.thread = call.thread();
    open.seen = opening.seen;
    open.size_told = opening.size_told;
    if (!open.fits_inode && Inodes::WasEmpty(call.inode())) RaiseEmptyInode(call);
  }
  file.direct_io = 1;
  file.noflush = 1;
  if (fuse_reply_open(call.request(), &file) != 0) fs.files.erase(entry);
}

void OpenForReading(const Call& call, const fuse_file_info& file) {
  // Callers without a pid share a promise, so one of them must not clear its flags.
  const bool anonymous = call.thread() == 0;
  bool reopening = false;
  if (Promise* promise = call.promise(); promise != nullptr && promise->reopening) {
    reopening = true;
    promise->reopening = anonymous;
    const Text text = promise->seen.Within(Promises::kKeptFor, call.budget());
    if (text && !anonymous && promise->inode == call.inode()) {
      return AcceptOpen(call, file,
                        {text, promise->seen, true, std::exchange(promise->size_told, false)});
    }
  }
  const Promise* promise = call.promise();
  const Seen stat = promise != nullptr && promise->size_told ? promise->seen : Seen();
  const Text told = stat.Within(kUntilOpen, call.budget());
  WithText(call, [call, file, reopening, anonymous, stat, told](const Text& current) {
    const Text text = SameLengthAs(told, current);
    const Opening opening{text, text == current ? Seen(text, call.budget()) : stat,
                          call.fs().inodes.Fits(call.inode(), text), told != nullptr};
    if (opening.fits_inode || reopening) {
      if (Promise* kept = call.promise(); kept != nullptr && !anonymous) kept->size_told = false;
      return AcceptOpen(call, file, opening);
    }
    Promise& next = call.fs().promises.Make(call.key(), call.budget(), text);
    next.seen = opening.seen;
    next.size_told = opening.size_told;
    next.reopening = true;
    next.inode = 0;
    call.Refuse(ESTALE);
  });
}

void ReadPart(const Call& call, size_t size, size_t offset, const fuse_file_info& info) {
  Turns& turns = call.fs().services.turns;
  OpenFile& file = call.fs().files.at({call.inode(), info.fh});
  // A read with no lock owner is the kernel's, to fill its page cache. The kernel has few slots for
  // those, so they must not wait for a turn.
  if (info.lock_owner == 0) {
    const Clock::time_point start = Clock::now();
    ReadForCache(call, file, size, offset);
    return turns.Charge(call.budget(), start);
  }
  file.thread = call.thread();
  if (!KeepsSnapshot(call, file, offset)) return TakeSnapshot(call, file, size, offset);
  turns.Run(call.budget(), [call, &file, text = file.text(), size, offset] {
    if (!file.size_told) file.seen = {text, call.budget()};
    ReplyWithPart(call, *text, size, offset);
  });
}

}  // namespace accelstat
