# The repository is its own tap, so the formula builds whichever clone was tapped.
class Reame < Formula
  desc "LLM inference server for CPUs that never computes the same thing twice"
  license "MIT"
  head "file://#{File.expand_path("..", __dir__)}", using: :git, branch: "main"

  depends_on "cmake" => :build
  depends_on "ninja" => :build
  depends_on "python@3.13"

  def install
    system Formula["python@3.13"].opt_bin/"python3.13", "-m", "venv", libexec
    # Without this, Homebrew's compiler drops the flags that give each CPU backend its instruction set.
    ENV.runtime_cpu_detection
    system libexec/"bin/pip", "install", "--config-settings", "cmake.define.REAME_PORTABLE=ON", buildpath
    bin.install_symlink libexec/"bin/reame"
  end

  service do
    run [opt_bin/"reame", "--config", etc/"reame.ini", "--serve"]
    keep_alive crashed: true
    environment_variables REAME_HOME: var/"reame"
    error_log_path var/"log/reame.log"
  end

  test do
    ENV["REAME_HOME"] = testpath
    assert_match "smollm2-360m", shell_output("#{bin}/reame list")
    system libexec/"bin/python", "-c", "from reame import Engine"
  end
end
