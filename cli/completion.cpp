// flopwise completion SHELL. Each script only passes the words on to `write_completions`, so it cannot go stale.
#include <array>

#include "arguments.hpp"
#include "command.hpp"

namespace flopwise::cli {
namespace {

constexpr const char* bash_script = R"sh(# shellcheck shell=bash
_flopwise() {
  local words=() lines=() files=() i
  # Bash splits a word at each = and :, so the parts are joined again.
  for ((i = 1; i <= COMP_CWORD; i++)); do
    if ((i > 1)) && [[ ${COMP_WORDS[i]} == [=:] || ${COMP_WORDS[i - 1]} == [=:] ]]; then
      words[-1]+=${COMP_WORDS[i]}
    else
      words+=("${COMP_WORDS[i]}")
    fi
  done
  if [[ $3 == *[\<\>] ]]; then
    lines=(files)
  else
    mapfile -t lines < <("${1/#\~/$HOME}" __complete "${words[@]}" 2>/dev/null)
  fi
  COMPREPLY=("${lines[@]:1}")
  COMPREPLY=("${COMPREPLY[@]%%$'\t'*}")
  [[ ${lines[0]-} == files ]] || return 0
  # Bash's own completion of files knows all about quotes, but runs only if there is no other reply.
  compopt -o default -o filenames 2>/dev/null
  ((${#COMPREPLY[@]} == 0)) || mapfile -t files < <(compgen -f -- "$2")
  COMPREPLY+=("${files[@]}")
}
complete -F _flopwise flopwise
)sh";

constexpr const char* zsh_script = R"sh(#compdef flopwise
_flopwise() {
  local -a lines found
  local result=1
  lines=("${(@f)$(${(Q)~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  found=("${(@)lines[2,-1]/$'\t'/:}")
  compset -P 1 '--*='
  _describe flopwise found && result=0
  [[ $lines[1] == files ]] && _files && result=0
  return result
}
if [[ $funcstack[1] == _flopwise ]]; then _flopwise "$@"; else compdef _flopwise flopwise; fi
)sh";

constexpr const char* fish_script = R"sh(function __flopwise_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l command (string replace -r '^~' $HOME -- $words[1])
    set -l lines ($command __complete $words[2..] "$typed" 2>/dev/null)
    set -l flag (string match -r -- '^--[^=]*=' "$typed")
    if test "$lines[1]" = files
        set -a lines (__fish_complete_path (string replace -r -- '^--[^=]*=' '' "$typed") '')
    end
    string join \n -- "$flag"$lines[2..]
end
complete -c flopwise -f -a '(__flopwise_complete)'
)sh";

class CompletionCommand : public Command {
 public:
  void add_flags(CLI::App& app) override {
    app.footer(R"sh(
It completes subcommands, flags and their choices, built-in models and GPUs, element types and files. An installation
by CMake has the scripts already. With another, such as pip's, add the line for your shell to ~/.bashrc, to ~/.zshrc
after compinit, or to config.fish:

  eval "$(flopwise completion bash)"
  source <(flopwise completion zsh)
  flopwise completion fish | source)sh");
    add_choice(app, "SHELL", shell_, shells_, "The shell: bash, zsh or fish.")->required();
  }

  Exit run() override {
    constexpr std::array scripts{bash_script, zsh_script, fish_script};
    write_output("", [&](std::ostream& out) { out << scripts.at(place_among(shells_, shell_, "SHELL")); });
    return Exit::complete;
  }

 private:
  std::vector<std::string> shells_{"bash", "zsh", "fish"};
  std::string shell_;
};

Registered<CompletionCommand> completion_command("completion",
                                                 "Print the script that lets a shell complete this command");

}  // namespace
}  // namespace flopwise::cli
