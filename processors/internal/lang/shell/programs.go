package shell

// subcommandsOf returns how many leading operands choose what a program does.
func subcommandsOf(name string) int {
	switch name {
	case "gh", "glab", "aws", "gcloud", "az":
		return 2
	case "git", "hg", "svn", "kubectl", "oc", "helm", "docker", "podman", "nerdctl", "terraform", "tofu", "pulumi",
		"npm", "pnpm", "yarn", "bun", "cargo", "go", "pip", "pip3", "uv", "poetry", "gem", "bundle",
		"apt", "apt-get", "dnf", "yum", "apk", "brew", "systemctl", "gsutil", "vault":
		return 1
	}
	return 0
}

// takesFiles lists programs whose operands are all alike, so that none is a subcommand.
const takesFiles = "rm rmdir cp mv ln cat chmod chown chgrp touch mkdir tee shred truncate dd kill pkill killall head tail less"

// grammarOf knows programs, and subcommands as "git push".
func grammarOf(name string) grammar {
	if g, ok := gitGrammarOf(name); ok {
		return g
	}
	switch name {
	case "rm":
		return grammar{complete: true, abridged: true, switches: "--recursive --force --dir --verbose --no-preserve-root",
			synonyms: "-r=--recursive -R=--recursive -f=--force -d=--dir -v=--verbose"}
	case "cp", "mv", "ln":
		return grammar{complete: true, abridged: true, valued: "-t -S --target-directory --suffix", switches: "--recursive --force",
			synonyms: "-r=--recursive -R=--recursive -f=--force -s=--symbolic"}
	case "chmod", "chown", "chgrp":
		return grammar{complete: true, abridged: true, switches: "--recursive", synonyms: "-R=--recursive"}
	case "grep", "egrep", "fgrep", "zgrep":
		return grammar{complete: true, valued: "-e -f -m -A -B -C -d -D --regexp --file --include --exclude --exclude-dir --max-count --context",
			synonyms: "-e=--regexp -f=--file -r=--recursive -R=--recursive"}
	case "rg":
		return grammar{complete: true, valued: "-e -f -g -t -T -m -A -B -C -r -j -M --regexp --file --glob --iglob --type --type-not --max-count --context --replace",
			synonyms: "-e=--regexp -f=--file -g=--include --glob=--include --iglob=--include"}
	case "sed":
		return grammar{complete: true, abridged: true, valued: "-e -f -l --expression --file", attached: "-i", switches: "--in-place",
			synonyms: "-e=--expression -f=--file -i=--in-place"}
	case "awk", "gawk", "mawk":
		return grammar{complete: true, valued: "-F -v -f --file", synonyms: "-f=--file"}
	case "jq":
		return grammar{complete: true, synonyms: "-f=--file --from-file=--file"}
	case "curl":
		return grammar{valued: "-X -H -d -F -o -T -u -A -e -b -c -K -m -w -x --request --header --data --form --output --upload-file --user",
			synonyms: "-X=--request -H=--header -d=--data -F=--form -o=--output -T=--upload-file -k=--insecure -L=--location"}
	case "find":
		return grammar{wordy: true, complete: true, valued: "-name -iname -path -ipath -regex -type -maxdepth -mindepth -printf -newer"}
	case "terraform", "tofu":
		return grammar{wordy: true, complete: true, valued: "-var -var-file -target -out -state"}
	case "go":
		return grammar{wordy: true, complete: true, valued: "-C -run -bench -o -tags"}
	case "kubectl", "oc":
		return grammar{valued: "-n -s -v -o -l -c --namespace --context --cluster --user --kubeconfig --server --token --as --as-group " +
			"--request-timeout --cache-dir --output --selector --container --filename --grace-period",
			switches: "-A --all --all-namespaces --force --insecure-skip-tls-verify",
			synonyms: "-n=--namespace -A=--all-namespaces -l=--selector -o=--output"}
	case "helm":
		return grammar{valued: "-n -f --namespace --kube-context --kubeconfig --values --set", switches: "--debug", synonyms: "-n=--namespace -f=--values"}
	case "docker", "podman", "nerdctl":
		return grammar{valued: "-H -c -l --host --context --config --log-level --tlscacert --tlscert --tlskey", switches: "-D --debug --tls --tlsverify"}
	case "docker rm", "docker rmi", "docker system", "docker image", "docker volume", "docker container":
		return grammar{complete: true, valued: "--filter", synonyms: "-f=--force -a=--all -v=--volumes"}
	case "docker compose":
		return grammar{valued: composeOptions, synonyms: "-v=--volumes"}
	case "npm", "pnpm":
		return grammar{valued: "-C --prefix --registry --workspace --filter --dir --tag", switches: "-g -s -y -D --global --silent", synonyms: "-g=--global -f=--force"}
	case "gh", "glab":
		return grammar{valued: "-R -t -b --repo --title --body --notes --search", synonyms: "-R=--repo -t=--title -b=--body"}
	case "aws":
		return grammar{valued: "--profile --region --output --endpoint-url --query", switches: "--debug --no-cli-pager --recursive"}
	case "make":
		return grammar{complete: true, valued: "-C -f -I -o -W --directory --file"}
	}
	if isCmdlet(name) {
		return cmdletGrammar(name)
	}
	return grammar{}
}

const composeOptions = "-f -p --file --project-name --profile --env-file --project-directory --ansi --parallel --progress"
