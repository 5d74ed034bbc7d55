#include "engines/host.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <utility>

#include "base/lists.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS's headers lack it.

namespace pippin {
namespace {

namespace fs = std::filesystem;

/// The exit status with which a host says that the fault is the model's or the inputs'.
constexpr int kBadInput = 2;

std::string last_line(const std::string& path) {
  std::ifstream log(path);
  std::string last;
  for (std::string line; std::getline(log, line);) {
    if (!line.empty()) last = line;
  }
  return last;
}

/// Sends a byte and waits for one. Returns false if the other end has gone.
bool take_turn(int socket) {
  char signal = '\n';
  if (send(socket, &signal, 1, MSG_NOSIGNAL) != 1) return false;
  while (true) {
    const ssize_t count = recv(socket, &signal, 1, 0);
    if (count >= 0 || errno != EINTR) return count == 1;
  }
}

}  // namespace

std::vector<std::string>& host_command() {
  static const char* const python = std::getenv("PIPPIN_PYTHON");
  // Python would import from the current folder first, and has no flag against that before 3.11.
  constexpr const char* kStart =
      "import os, sys\n"
      "sys.path[:] = [p for p in sys.path if os.path.realpath(p) != os.getcwd()]\n"
      "import pippin._host\n"
      "pippin._host.main()";
  static std::vector<std::string> command{python != nullptr ? python : "python3", "-c", kStart};
  return command;
}

void use_package_beside(const std::string& program) {
  std::error_code absent;
  const fs::path folder = fs::canonical(program, absent).parent_path() / "python";
  const bool is_path = program.find('/') != std::string::npos;
  if (!is_path || absent || !fs::is_regular_file(folder / "pippin/_host.py", absent)) return;
  const char* given = std::getenv("PYTHONPATH");
  const std::string before = given != nullptr && *given != '\0' ? given + std::string(":") : "";
  setenv("PYTHONPATH", (before + folder.string()).c_str(), /*replace=*/1);
}

Host::Host(std::string engine, std::string model, std::string subject)
    : engine_(std::move(engine)),
      model_(fs::absolute(std::move(model))),
      subject_(std::move(subject)),
      scratch_(fs::temp_directory_path() / "pippin-host") {}

std::string Host::file(const char* name) const { return fs::path(scratch_.path()) / name; }

void Host::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0)
    refuse("cannot make a socket: {}", std::strerror(errno));
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  std::vector<std::string> words = chain(host_command(), {engine_, model_, scratch_.path()});
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  const std::string log = file("log");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t process = -1;
  const int error =
      posix_spawnp(&process, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) {
    close(ends[0]);
    refuse("the {} engine runs in Python, and {} does not start: {}; name one in $PIPPIN_PYTHON",
           engine_, words[0], std::strerror(error));
  }
  parent_ = getpid();
  process_ = process;
  socket_ = ends[0];
}

int Host::stop() {
  if (process_ < 0) return 0;
  // A fork holds the socket too, and must neither keep the host alive nor end it.
  if (getpid() == parent_) shutdown(socket_, SHUT_RDWR);
  close(socket_);
  int status = 0;
  while (waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = -1;
  return status;
}

Arrays Host::exchange(const Arrays& request) {
  const std::string path = file("arrays.npz");
  fs::create_directories(scratch_.path());
  fs::remove(path);  // The last results may still be mapped.
  save_npz(path, request);
  if (process_ < 0) start();
  if (take_turn(socket_)) return load_npz(path);

  const int status = stop();
  const std::string cause = last_line(file("log"));
  if (WIFSIGNALED(status))
    fail("{} crashed ({}): {}", subject_, strsignal(WTERMSIG(status)), cause);
  if (WEXITSTATUS(status) == kBadInput) fail("{} failed: {}", subject_, cause);
  refuse_unless(!cause.starts_with("ModuleNotFoundError"),
                "the {} engine needs a Python in which Pippin's package is installed, and {} lacks "
                "it ({}); name one in $PIPPIN_PYTHON",
                engine_, host_command().front(), cause);
  refuse("the {} engine cannot run: {}", engine_, cause);
}

}  // namespace pippin
