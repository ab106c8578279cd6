#include "solver/cvc5_process.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "solver/stop.h"

namespace shapeproof {
namespace {

constexpr absl::Duration kMostForAQuestion = absl::Seconds(5);
constexpr int kMillisecondsBetweenStopChecks = 50;
constexpr int kMaxDeaths = 20;
constexpr size_t kMaxReply = 4096;
constexpr size_t kMaxQuoted = 100;
constexpr std::string_view kEnd = "\"end of answer\"\n";

}  // namespace

absl::Status Cvc5Process::Start() {
  SP_RETURN_IF_ERROR(Spawn());
  if (Ask("(declare-const x Int)\n(assert (= (+ x 2) 5))\n") != Answer::kUnsat) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      "the cvc5 on the PATH says that x + 2 = 5 has no solution, so it cannot audit a proof");
}

// A socket, unlike a pipe, can be written to after the program's death without a SIGPIPE.
absl::Status Cvc5Process::Spawn() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot open a channel to cvc5");
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
  }
  // Tangent planes bound products. The limit on work, unlike one on time, gives the same answers on
  // a slow machine.
  std::array<std::string, 5> words = {"cvc5", "--lang=smt2", "--nl-ext-tplanes",
                                      "--nl-ext-tplanes-interleave", "--rlimit-per=50000"};
  std::array<char*, words.size() + 1> argv = {};
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  const int error = posix_spawnp(&child_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  socket_ = ends[0];
  if (error == 0) return absl::OkStatus();
  child_ = -1;
  End();
  return absl::NotFoundError(absl::StrCat(
      "an audit needs the program cvc5 on the PATH, and it cannot be started: ",
      std::generic_category().message(error), " (Debian and Ubuntu have it as the package cvc5)"));
}

void Cvc5Process::End() {
  if (socket_ >= 0) close(std::exchange(socket_, -1));
  if (child_ < 0) return;
  kill(child_, SIGKILL);
  while (waitpid(child_, nullptr, 0) < 0 && errno == EINTR) continue;
  child_ = -1;
}

std::optional<std::string> Cvc5Process::Exchange(std::string commands, absl::Time deadline) {
  absl::StrAppend(&commands, "(echo \"end of answer\")\n");
  std::string_view unsent = commands;
  std::string printed;
  while (absl::Now() < deadline && !StopScope::Token().stop_requested()) {
    pollfd ready = {socket_, static_cast<int16_t>(unsent.empty() ? POLLIN : POLLIN | POLLOUT), 0};
    if (poll(&ready, 1, kMillisecondsBetweenStopChecks) <= 0) continue;
    if (ready.revents == POLLOUT) {
      const ssize_t sent = send(socket_, unsent.data(), unsent.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      unsent.remove_prefix(std::max<ssize_t>(sent, 0));
      continue;
    }
    std::array<char, kMaxReply> buffer = {};
    const ssize_t count = recv(socket_, buffer.data(), buffer.size(), 0);
    printed.append(buffer.data(), std::max<ssize_t>(count, 0));
    if (unsent.empty() && printed.ends_with(kEnd)) {
      return printed.substr(0, printed.size() - kEnd.size());
    }
    if (count <= 0 || printed.size() > kMaxReply) {
      ++deaths_;
      End();
      return "no answer, as it stopped short: " + printed;
    }
  }
  End();
  return std::nullopt;
}

std::string Cvc5Process::Reply(const std::string& script) {
  if (budget_ <= absl::ZeroDuration() || StopScope::Token().stop_requested()) {
    return "no answer, as the time was spent";
  }
  if (child_ < 0 && (deaths_ >= kMaxDeaths || !Spawn().ok())) {
    return "no answer, as it keeps stopping short";
  }
  const absl::Time start = absl::Now();
  const std::optional<std::string> printed =
      Exchange(absl::StrCat("(reset)\n(set-logic QF_NIA)\n", script, "(check-sat)\n"),
               start + std::min(budget_, kMostForAQuestion));
  budget_ -= absl::Now() - start;
  if (!printed) return "no answer in time";
  return std::string(absl::StripAsciiWhitespace(printed->substr(0, kMaxQuoted)));
}

Cvc5Process::Answer Cvc5Process::Ask(const std::string& script) {
  const auto [entry, is_new] = replies_.try_emplace(script);
  if (is_new) entry->second = Reply(script);
  if (entry->second == "sat") return Answer::kSat;
  if (entry->second == "unsat") return Answer::kUnsat;
  trouble_ = "cvc5 gave " + entry->second;
  return Answer::kUnknown;
}

}  // namespace shapeproof
