// A simulated clock for Nav2's unmodified programs. See lockstep.py, which preloads this library.
//
// In Nav2 1.3 the loops of the controller, the costmaps, the behaviours and the tree sleep on
// rclcpp::WallRate, and the tree replans by std::chrono. None of them follows /clock. So the three
// functions by which they read the time and wait for it are given a time from a shared file.

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <string>

namespace
{

using Milliseconds = std::atomic<uint32_t>;
constexpr int64_t kNanosecondsPerMillisecond = 1000000;

Milliseconds * map_clock(const char * file)
{
  const int descriptor = open(file, O_RDWR);
  void * memory =
    mmap(nullptr, sizeof(Milliseconds), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  close(descriptor);
  return static_cast<Milliseconds *>(memory);
}

Milliseconds & shared_clock()
{
  static Milliseconds * clock = map_clock(std::getenv("ASTAR_PLANNER_CLOCK"));
  return *clock;
}

bool is_in_tree_node(void * address)
{
  Dl_info library;
  return dladdr(address, &library) && std::strstr(library.dli_fname, "_bt_node");
}

// Whether a thread is running, or waits only for a processor or a disk.
bool is_busy(int threads_folder, const std::string & thread)
{
  char text[64] = {};
  const int descriptor = openat(threads_folder, (thread + "/stat").c_str(), O_RDONLY);
  const bool has_ended = read(descriptor, text, sizeof(text) - 1) <= 0;
  close(descriptor);
  if (has_ended) {
    return false;
  }
  const char state = std::strrchr(text, ')')[2];
  return state == 'R' || state == 'D';
}

}  // namespace

// In Nav2's programs, these three take the place of the usual ones.

extern "C" int rcutils_system_time_now(int64_t * nanoseconds)
{
  // An action server spins while a result is exactly as old as its timeout. So this time gains a
  // little on every step. It begins a millisecond behind, and so stays behind the sensors' stamps.
  const int64_t milliseconds = shared_clock();
  *nanoseconds = (milliseconds - 1) * kNanosecondsPerMillisecond + milliseconds / 50;
  return 0;
}

// Only the tree's nodes get the simulated time. DDS needs the real one.
std::chrono::system_clock::time_point std::chrono::system_clock::now() noexcept
{
  thread_local void * caller = nullptr;
  thread_local bool is_simulated = false;
  if (caller != __builtin_return_address(0)) {
    caller = __builtin_return_address(0);
    is_simulated = is_in_tree_node(caller);
  }
  if (is_simulated) {
    return time_point(milliseconds(shared_clock()));
  }
  timespec real;
  clock_gettime(CLOCK_REALTIME, &real);
  return time_point(seconds(real.tv_sec) + nanoseconds(real.tv_nsec));
}

namespace rclcpp
{

struct Rate
{
  std::chrono::nanoseconds period() const __attribute__((weak));
  bool sleep();
};

// Sleeps until the next multiple of the period.
bool Rate::sleep()
{
  const uint32_t period_ms = period().count() / kNanosecondsPerMillisecond;
  uint32_t now_ms = shared_clock();
  const uint32_t due_ms = (now_ms / period_ms + 1) * period_ms;
  while (now_ms < due_ms) {
    syscall(SYS_futex, &shared_clock(), FUTEX_WAIT, now_ms, nullptr);
    now_ms = shared_clock();
  }
  return true;
}

}  // namespace rclcpp

// lockstep.py calls the rest.

extern "C" void set_clock(Milliseconds * clock, uint32_t milliseconds)
{
  *clock = milliseconds;
  syscall(SYS_futex, clock, FUTEX_WAKE, INT_MAX);
}

// Waits for each busy thread of a process in turn, but not for the caller. Returns whether there
// was any. It returns early if one is still busy after about a second.
extern "C" bool wait_for_threads(int process)
{
  constexpr int kPollMicroseconds = 300;
  constexpr int kMostPolls = 3000;
  DIR * threads = opendir(("/proc/" + std::to_string(process) + "/task").c_str());
  if (!threads) {
    return false;
  }
  int polls = 0;
  while (const dirent * entry = readdir(threads)) {
    const int thread = std::atoi(entry->d_name);
    if (thread == 0 || thread == gettid()) {
      continue;
    }
    while (polls < kMostPolls && is_busy(dirfd(threads), entry->d_name)) {
      usleep(kPollMicroseconds);
      ++polls;
    }
  }
  closedir(threads);
  return polls > 0;
}
