#compdef epf

_epf_completion() {
  eval $(env _TYPER_COMPLETE_ARGS="${words[1,$CURRENT]}" _EPF_COMPLETE=complete_zsh epf)
}

compdef _epf_completion epf
