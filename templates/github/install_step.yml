      - name: Install kb
        env:
          # If kb's repository is private: a deploy key for an SSH URL, or else a read-only token.
          SECRET: ${{ secrets.KB_SOURCE_SECRET }}
        run: |
          if [[ $KB_SOURCE == git+ssh:* ]]; then
            if [ -z "$SECRET" ]; then echo "::warning::The secret KB_SOURCE_SECRET holds no deploy key."; fi
            key=$(mktemp)
            trap 'rm -f "$key"' EXIT
            printf '%s\n' "$SECRET" > "$key"
            export GIT_SSH_COMMAND="ssh -i $key -o StrictHostKeyChecking=accept-new"
          elif [ -n "$SECRET" ]; then
            export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=credential.helper
            export GIT_CONFIG_VALUE_0="!f() { echo username=x-access-token; echo \"password=\$SECRET\"; }; f"
          fi
          python -P -m pip install "$KB_SOURCE"
