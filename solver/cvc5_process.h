#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace shapeproof {

// The one way to cvc5: the program of that name on the PATH, which is asked in SMT-LIB 2.
class Cvc5Process {
 public:
  enum class Answer : uint8_t { kSat, kUnsat, kUnknown };

  // `budget` is for all questions together. Once it is spent, every new answer is kUnknown.
  explicit Cvc5Process(absl::Duration budget) : budget_(budget) {}
  ~Cvc5Process() { End(); }
  Cvc5Process(const Cvc5Process&) = delete;
  Cvc5Process& operator=(const Cvc5Process&) = delete;

  // An error if the program cannot be started, or calls a satisfiable question unsatisfiable.
  absl::Status Start();
  // `script` has declarations and assertions. The same one is asked only once. An error, a death
  // or a timeout of the program is kUnknown.
  Answer Ask(const std::string& script);
  // Why the last answer was kUnknown.
  const std::string& trouble() const { return trouble_; }

 private:
  absl::Status Spawn();
  void End();
  // What the program prints for `commands`, or nothing if it does not get to their end in time.
  std::optional<std::string> Exchange(std::string commands, absl::Time deadline);
  std::string Reply(const std::string& script);

  absl::Duration budget_;
  pid_t child_ = -1;
  int socket_ = -1;
  int deaths_ = 0;
  std::map<std::string, std::string> replies_;
  std::string trouble_;
};

}  // namespace shapeproof
